// Package soak shows that Lockstep does not grow with time: `make soak`.
//
// One process runs five pipelines, which move orders, with a few bad records
// among them, at a steady rate. Sixty reloads replace four of them in turn. The
// process's memory, goroutines, open files and connections, and the size of
// kafka_offsets, are sampled throughout. The first quarter of the run is
// warm-up. Each figure's median over the last quarter must then be within a
// small allowance of its median over the second, and every record must have
// arrived once.
package soak
