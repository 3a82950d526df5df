package wire

// Outcome is what became of a delivery. The zero value means that it is not known yet.
type Outcome uint64

// The outcomes, numbered as their descriptors.
const (
	Accepted Outcome = 0x24
	Rejected Outcome = 0x25
	Released Outcome = 0x26
	Modified Outcome = 0x27
	// Declared answers a Control that begins a transaction.
	Declared Outcome = 0x33
)

// State is the state of a delivery.
type State struct {
	Outcome Outcome
	// Transaction is the one that was Declared, or else the one that the delivery is part of. It may be nil.
	Transaction []byte
	// Error is for Rejected, and may be nil.
	Error *Error
	// Failed and Undeliverable are for Modified.
	Failed, Undeliverable bool
}

// IsZero reports whether the state is null.
func (v *State) IsZero() bool { return v.Outcome == 0 && v.Transaction == nil }

func (c *coder) state(v *State) {
	descriptor := uint64(v.Outcome)
	if v.Transaction != nil && v.Outcome != Declared {
		descriptor = descriptorTransactional
	}
	c.composite(&descriptor, func() {
		if descriptor != descriptorTransactional {
			v.outcomeFields(c, descriptor)
			return
		}
		c.mandatory().binary(&v.Transaction)
		inner := uint64(v.Outcome)
		c.composite(&inner, func() { v.outcomeFields(c, inner) })
	})
}

func (v *State) outcomeFields(c *coder, descriptor uint64) {
	switch v.Outcome = Outcome(descriptor); v.Outcome {
	case Accepted, Released:
	case Rejected:
		c.error(&v.Error)
	case Modified:
		c.bool(&v.Failed)
		c.bool(&v.Undeliverable)
	case Declared:
		c.mandatory().binary(&v.Transaction)
	case descriptorReceived:
		v.Outcome = 0
	default:
		c.fail("found the descriptor %#x where a delivery state belongs", descriptor)
	}
}

// Control is a message to the coordinator of transactions.
type Control struct {
	// Transaction is the one to end. If it is nil, one is to begin.
	Transaction []byte
	// Fail rolls it back.
	Fail bool
	// Distributed is set if the transaction that is to begin has a global id.
	Distributed bool
}

// DecodeControl reads the sections of a message to the coordinator. The result shares their memory.
func DecodeControl(data []byte) (control Control, err error) {
	s, err := scan(data)
	if err != nil {
		return control, err
	}
	var descriptor uint64
	c := coder{data: s.content(partBody)}
	c.mandatory().composite(&descriptor, func() {
		switch descriptor {
		case descriptorDeclare:
			control.Distributed = c.present(false)
		case descriptorDischarge:
			c.mandatory().binary(&control.Transaction)
			c.bool(&control.Fail)
		default:
			c.fail("a coordinator takes only declare and discharge")
		}
	})
	return control, c.err
}
