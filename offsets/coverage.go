package offsets

// A Gap is the records that the group has read without writing them to a table.
type Gap struct {
	Table string `json:"table"`
	// Ranges has one for each partition with such records, in order.
	Ranges []Range `json:"ranges"`
	// Left is set if the configuration no longer has the table, so the gap still grows.
	Left bool `json:"left,omitempty"`
	// Snapshot is set if what it may lack is the deletes from before a new snapshot of Debezium's. Ranges then has a record of that.
	Snapshot bool `json:"snapshot,omitempty"`
}

// A Range is a partition's offsets from From on, and before To.
type Range struct {
	Partition
	From int64 `json:"from"`
	To   int64 `json:"to"`
}
