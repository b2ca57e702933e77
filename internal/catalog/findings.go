package catalog

import (
	"context"
	"fmt"

	"github.com/lockstep/lockstep/internal/pg"
	"github.com/lockstep/lockstep/record"
)

// Findings reads what is stored of a topic's records. Errors blame as package record says.
func (c *Catalog) Findings(ctx context.Context, topic string) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	findings, err := c.store.Findings(ctx, topic)
	if err == nil {
		return findings, nil
	}
	if err = fmt.Errorf("reading the findings in kafka_offsets: %w", err); pg.Passing(err) {
		return nil, record.Retry(err)
	}
	return nil, err
}
