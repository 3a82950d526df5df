package policy

import (
	"cmp"
	"maps"

	"github.com/godwit-mq/godwit/internal/destination"
)

// Adjustment is what an operator has set for one destination, over its policy. It is no Entry, as the destination would
// then leave the quota and the history that it shares with the others of its own. A nil field leaves the policy's value.
type Adjustment struct {
	MemoryBytes                                 *int64
	FlowControl, AlwaysRetroactive, DeadLetters *bool
}

// Adjust adds to a destination's adjustment. Copies of the settings are not affected.
func (s *Settings) Adjust(name destination.Name, a Adjustment) {
	all := map[destination.Name]Adjustment{}
	maps.Copy(all, s.Adjustments)
	earlier := all[name]
	all[name] = Adjustment{
		cmp.Or(a.MemoryBytes, earlier.MemoryBytes), cmp.Or(a.FlowControl, earlier.FlowControl),
		cmp.Or(a.AlwaysRetroactive, earlier.AlwaysRetroactive), cmp.Or(a.DeadLetters, earlier.DeadLetters),
	}
	s.Adjustments = all
}

// Adjusted returns a destination's policy with its adjustment, if it has one.
func (s *Settings) Adjusted(name destination.Name, p *Policy) *Policy {
	a, found := s.Adjustments[name]
	if !found {
		return p
	}
	own := *p
	own.MemoryBytes = *cmp.Or(a.MemoryBytes, &p.MemoryBytes)
	own.FlowControl = *cmp.Or(a.FlowControl, &p.FlowControl)
	own.AlwaysRetroactive = *cmp.Or(a.AlwaysRetroactive, &p.AlwaysRetroactive)
	return &own
}
