package wire

import (
	"slices"
	"strings"
)

// Terminus is the source or the target of a link.
type Terminus struct {
	// Coordinator is set for the target that takes the commands of transactions. It has only Capabilities.
	Coordinator  bool
	Address      string
	Durable      uint32
	ExpiryPolicy string
	Dynamic      bool
	Capabilities []string
	// DeleteOnClose says in the dynamic node's properties that it ends with its link. It is only written.
	DeleteOnClose bool

	// The rest is for sources.
	DistributionMode string
	Filters          Filters
	DefaultOutcome   State
	Outcomes         []string
}

// Can reports whether the terminus has a capability.
func (v *Terminus) Can(capability string) bool { return slices.Contains(v.Capabilities, capability) }

func (v *Terminus) commonFields(c *coder) {
	c.optionalText(codeString, &v.Address)
	c.uint(&v.Durable)
	c.optionalText(codeSymbol, &v.ExpiryPolicy)
	c.skip(1) // timeout
	c.bool(&v.Dynamic)
	if !c.writing || !v.DeleteOnClose {
		c.skip(1) // dynamic-node-properties
		return
	}
	data, start := beginCompound(c.data, codeMap)
	data = appendFields(appendText(data, codeSymbol, "lifetime-policy"), descriptorDeleteOnClose, nil)
	c.put(endCompound(data, start, 2))
}

func (v *Terminus) sourceFields(c *coder) {
	v.commonFields(c)
	c.optionalText(codeSymbol, &v.DistributionMode)
	c.filters(&v.Filters)
	c.state(&v.DefaultOutcome)
	c.symbols(&v.Outcomes)
	c.symbols(&v.Capabilities)
}

func (c *coder) target(v **Terminus) {
	var descriptor uint64
	if *v != nil && (*v).Coordinator {
		descriptor = descriptorCoordinator
	} else if *v != nil {
		descriptor = descriptorTarget
	}
	c.composite(&descriptor, func() {
		if !c.writing {
			*v = &Terminus{Coordinator: descriptor == descriptorCoordinator}
		}
		if descriptor == descriptorTarget {
			(*v).commonFields(c)
		} else if !(*v).Coordinator {
			c.fail("found the descriptor %#x where a target belongs", descriptor)
		}
		c.symbols(&(*v).Capabilities)
	})
}

// Filters are those of a source's filters that Godwit applies, each with the key that its receiver chose.
// A filter without a key is not in force. Reading drops all others, which tells the receiver that they are not either.
type Filters struct {
	SelectorKey, Selector string
	NoLocalKey            string
}

func (c *coder) filters(v *Filters) {
	switch {
	case !c.present(*v != Filters{}):
	case c.writing:
		data, start := beginCompound(c.data, codeMap)
		count := 0
		add := func(key string, descriptor uint64, filter string) {
			if key != "" {
				data = appendDescriptor(appendText(data, codeSymbol, key), descriptor)
				data, count = appendText(data, codeString, filter), count+2
			}
		}
		add(v.SelectorKey, descriptorSelector, v.Selector)
		add(v.NoLocalKey, descriptorNoLocal, "NoLocalFilter{}")
		c.put(endCompound(data, start, count))
	default:
		for key, filter := range c.checked(mapping).entries() {
			switch descriptor, inner := filter.describe(); {
			case descriptor == descriptorSelector && inner.class() == text && key.text() != "":
				v.SelectorKey, v.Selector = strings.Clone(key.text()), strings.Clone(inner.text())
			case descriptor == descriptorNoLocal:
				v.NoLocalKey = strings.Clone(key.text())
			}
		}
	}
}

// Size is about how many bytes the attach takes.
func (v *Attach) Size() int { return len(new(Encoder).Append(nil, 0, v)) }
