package expr

import (
	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/transform/format/json"
)

func (s *Scope) parseJSON(text string) (record.Value, error) {
	// Two bytes of JSON can make a whole Value.
	if err := s.charge(len(text) * valueCost / 2); err != nil {
		return record.Value{}, err
	}
	return json.Parse(text)
}
