package route

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/selector"
)

// ErrLoop is the cause of the error about rules that would forward a message for ever.
var ErrLoop = errors.New("routing loop")

// maxHops bounds a chain of rules, which wildcards could otherwise lengthen without ever repeating a name.
const maxHops = 64

// Registry gives a plan its destinations, of type D.
type Registry[D any] interface {
	// Ensure returns the named destination, making it if need be.
	Ensure(name destination.Name) (D, error)
	// Overlapping lists the existing queues whose name overlaps the pattern.
	Overlapping(pattern destination.Name) []destination.Name
}

// Plan is how a message goes on from one destination. It is immutable.
type Plan[D any] struct {
	target D
	name   destination.Name
	// keepsAlways and keepsUnmatched tell when the destination itself gets the message.
	keepsAlways, keepsUnmatched bool
	forwards                    selector.Index[*Plan[D]]
	copies                      []branch[D]
	// Converges is set if two ways lead to one destination.
	Converges bool
}

type branch[D any] struct {
	plan *Plan[D]
	via  *VirtualTopic // nil for a mirror
}

type builder[D any] struct {
	router    *Router
	registry  Registry[D]
	path      []destination.Name
	built     map[destination.Name]*Plan[D]
	converges bool
}

// Build makes the plan for a destination.
func Build[D any](r *Router, name destination.Name, registry Registry[D]) (*Plan[D], error) {
	b := builder[D]{router: r, registry: registry, built: map[destination.Name]*Plan[D]{}}
	plan, err := b.plan(name)
	if err == nil {
		plan.Converges = b.converges
	}
	return plan, err
}

func (b *builder[D]) plan(name destination.Name) (*Plan[D], error) {
	if plan := b.built[name]; plan != nil {
		b.converges = true
		return plan, nil
	}
	if slices.Contains(b.path, name) || len(b.path) == maxHops {
		var way strings.Builder
		for _, hop := range b.path {
			way.WriteString(hop.String() + " -> ")
		}
		return nil, fmt.Errorf("%w: %s%s", ErrLoop, way.String(), name)
	}
	b.path = append(b.path, name)
	target, err := b.registry.Ensure(name)
	plan := &Plan[D]{target: target, name: name}
	if err == nil {
		err = b.addForwards(plan)
	}
	if err == nil {
		err = b.addCopies(plan)
	}
	b.path, b.built[name] = b.path[:len(b.path)-1], plan
	return plan, err
}

func (b *builder[D]) addForwards(plan *Plan[D]) error {
	composites := b.router.composites.Covering(plan.name)
	plan.keepsAlways = len(composites) == 0
	for _, composite := range composites {
		plan.keepsUnmatched = plan.keepsUnmatched || composite.SendWhenNotMatched
		plan.keepsAlways = plan.keepsAlways || !composite.SendWhenNotMatched && !composite.ForwardOnly
		for _, forward := range composite.ForwardTo {
			members, err := forward.To.Members()
			if err != nil {
				return err
			}
			for _, member := range members {
				next, err := b.plan(member)
				if err != nil {
					return err
				}
				plan.forwards.Add(forward.Selector, next)
			}
		}
	}
	return nil
}

func (b *builder[D]) addCopies(plan *Plan[D]) error {
	add := func(name destination.Name, via *VirtualTopic) error {
		next, err := b.plan(name)
		plan.copies = append(plan.copies, branch[D]{next, via})
		return err
	}
	if mirror := b.router.MirrorOf(plan.name); !mirror.IsZero() {
		return add(mirror, nil)
	}
	for _, virtual := range b.router.virtual.Covering(plan.name) {
		for _, queue := range b.registry.Overlapping(virtual.queues(plan.name.Path)) {
			if !virtual.namesOneConsumer(queue) {
				continue
			}
			if err := add(queue, virtual); err != nil {
				return err
			}
		}
	}
	return nil
}

// Visitor follows a message along a plan.
type Visitor[D any] interface {
	// Enter reports whether the message should go to a destination at all. via is set if a virtual topic sends it there.
	Enter(target D, via *VirtualTopic) bool
	// Keep puts the message in a destination.
	Keep(target D, via *VirtualTopic) error
}

// Walk takes a message along the plan.
func (p *Plan[D]) Walk(m *message.Message, visitor Visitor[D]) error { return p.walk(m, visitor, nil) }

func (p *Plan[D]) walk(m *message.Message, visitor Visitor[D], via *VirtualTopic) error {
	if !visitor.Enter(p.target, via) {
		return nil
	}
	var matched []*Plan[D]
	if p.forwards.Len() > 0 {
		matched = p.forwards.Match(selector.Candidate{Message: m, Destination: p.name}, nil)
	}
	for _, next := range matched {
		if err := next.walk(m, visitor, nil); err != nil {
			return err
		}
	}
	for _, next := range p.copies {
		if err := next.plan.walk(m, visitor, next.via); err != nil {
			return err
		}
	}
	if p.keepsAlways || p.keepsUnmatched && len(matched) == 0 {
		return visitor.Keep(p.target, via)
	}
	return nil
}
