package source

// Troubled reports whether [Cluster.Trouble] has a failure to return, such as a
// refused connection.
func (c *Cluster) Troubled() bool { return c.trouble.Load() != nil }
