package daemon

import "slices"

// CleanUps does for a program what t.Cleanup does for a test.
type CleanUps struct {
	steps []func()
}

// OnClose adds a step to Close.
func (c *CleanUps) OnClose(step func()) { c.steps = append(c.steps, step) }

// Close runs the steps, newest first.
func (c *CleanUps) Close() {
	for _, step := range slices.Backward(c.steps) {
		step()
	}
	c.steps = nil
}
