package catalog

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/lockstep/lockstep/internal/pg"
	"github.com/lockstep/lockstep/record"
)

// findingsLast is how long the stored findings are taken to be as they were read.
const findingsLast = 200 * time.Millisecond

// findings are what the records of a topic have shown, here or to anyone.
type findings struct {
	noted, stored []string
	readAt        time.Time
}

func (c *Catalog) findingsOf(topic string) *findings {
	if c.findings[topic] == nil {
		c.findings[topic] = &findings{}
	}
	return c.findings[topic]
}

// Note remembers a finding about a topic, which is yet to be stored.
func (c *Catalog) Note(topic, finding string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if f := c.findingsOf(topic); !slices.Contains(f.noted, finding) {
		f.noted = append(f.noted, finding)
	}
}

// Findings returns those noted or stored of a topic. Errors blame as package record says.
func (c *Catalog) Findings(ctx context.Context, topic string) ([]string, error) {
	c.mu.Lock()
	known := *c.findingsOf(topic)
	c.mu.Unlock()
	if time.Since(known.readAt) < findingsLast {
		return slices.Concat(known.noted, known.stored), nil
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	stored, err := c.store.Findings(ctx, topic)
	if err != nil {
		if err = fmt.Errorf("reading the findings in kafka_offsets: %w", err); pg.Passing(err) {
			return nil, record.Retry(err)
		}
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.findings[topic].stored, c.findings[topic].readAt = stored, time.Now()
	return slices.Concat(known.noted, stored), nil
}
