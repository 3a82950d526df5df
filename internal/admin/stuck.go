package admin

import (
	"context"
	"slices"
)

// Stuck lists the destinations that Why calls stuck. It leaves out temporary ones, and dead-letter queues, whose messages
// are not meant to move.
func (a *Admin) Stuck(ctx context.Context, q Query) (List[Destination], error) {
	b, err := a.broker("list stuck destinations", filtered)
	if err != nil {
		return List[Destination]{}, err
	}
	stuck := slices.DeleteFunc(a.measureDestinations(ctx, b), func(d MeasuredDestination) bool { return !d.Stuck || d.DeadLetters })
	if ctx.Err() != nil {
		return List[Destination]{}, ctx.Err()
	}
	return list(q, stuck, unrestricted, func(d *MeasuredDestination) Destination { return d.Destination }, q.keeps, namesOf)
}
