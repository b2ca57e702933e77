// Package logical gives meaning to the integers, bytes and strings in which
// formats carry decimals, times and the like.
package logical

// Marker is what Debezium sends in place of a value that it does not have.
const Marker = "__debezium_unavailable_value"
