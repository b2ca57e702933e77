package main

// repairCommands move positions and settle dead letters.
type repairCommands struct{}
