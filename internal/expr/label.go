package expr

import (
	"github.com/lockstep/lockstep/internal/rejects"
	"github.com/lockstep/lockstep/record"
)

// branch gives the name of a value's type, or of the member that is set in one of its oneofs.
func branch(s *Scope, args arguments) (*record.Value, error) {
	if len(args) > 1 {
		return s.chosenMember(args[0], args[1].Text)
	}
	name := args[0].Label.Branch().Name
	if name == "" {
		return nil, rejectf("only what Avro decodes, and a Protobuf message, has a named type; for other values use kind()")
	}
	return s.textValue(record.String, name), nil
}

func (s *Scope) chosenMember(message *record.Value, oneof string) (*record.Value, error) {
	s.spent += stepCost * len(message.Items)
	declared := false
	for i := range message.Items {
		member := &message.Items[i]
		b := member.Label.Branch()
		if b.Oneof != oneof || oneof == "" {
			continue
		}
		if b.Name != "" {
			return s.textValue(record.String, member.Name), nil
		}
		declared = true
	}
	if !declared {
		return nil, rejectf("the value has no oneof %s; name one of its Protobuf message", rejects.Excerpt(oneof))
	}
	return null, nil
}
