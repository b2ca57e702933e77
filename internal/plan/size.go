package plan

func (s *Step) Size() (size int) {
	for _, i := range s.ops {
		size += len(s.planner.ops[i].cells)
	}
	return size
}
