package deadletter

import (
	"fmt"
	"time"

	"github.com/lockstep/lockstep/offsets"
)

// A Filter picks the dead letters that meet all its fields. The zero one picks all.
type Filter struct {
	IDs       []int64
	Topic     string
	Partition *int32
	Code      string
	// OlderThan and NewerThan are times since the rejection, on the database's clock.
	OlderThan, NewerThan time.Duration
}

// IsZero reports whether the filter picks every dead letter.
func (f Filter) IsZero() bool {
	return len(f.IDs) == 0 && f.Topic == "" && f.Partition == nil && f.Code == "" && f.OlderThan == 0 && f.NewerThan == 0
}

// sql returns FROM and WHERE. Unused fields are left out, so that even a
// prepared statement gets the index that suits the rest.
func (f Filter) sql(store *offsets.Store) (clauses string, args []any) {
	clauses, args = store.SQL(` FROM {schema}.kafka_dead_letters WHERE consumer_group = $1`), []any{store.Group}
	and := func(isSet bool, condition string, arg any) {
		if isSet {
			args = append(args, arg)
			clauses += fmt.Sprintf(" AND "+condition, len(args))
		}
	}
	and(len(f.IDs) > 0, `id = ANY ($%d::bigint[])`, f.IDs)
	and(f.Topic != "", `topic = $%d`, f.Topic)
	and(f.Partition != nil, `partition = $%d`, f.Partition)
	and(f.Code != "", `code = $%d`, f.Code)
	and(f.OlderThan != 0, `rejected_at < (SELECT now() - make_interval(secs => $%d))`, f.OlderThan.Seconds())
	and(f.NewerThan != 0, `rejected_at >= (SELECT now() - make_interval(secs => $%d))`, f.NewerThan.Seconds())
	return clauses, args
}
