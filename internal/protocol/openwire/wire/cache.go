package wire

import (
	"math"
	"slices"
	"strings"
	"unsafe"
)

// With the marshalling cache, a sender writes an identifier once, with the number of a slot, and from then on only that
// number. It saves a client from writing, reading and hashing the same few strings for each message.
//
//	new:boolean slot:2 [identifier, if it is new]
//
// Each direction has its own cache. The sender chooses the slots, and takes them in turn, as Java does.

const (
	// rememberedIdentifiers is how many of the slots that it has filled an Encoder refers to again.
	rememberedIdentifiers = 16
	// spentSlots is how many of the slots that are next in turn a Decoder empties. Java has given up at least 100.
	spentSlots = 32
	// maxCacheBytes is many times what ids and names of the usual length take in the largest cache.
	maxCacheBytes = 4 << 20
	// noSlot comes with an identifier for which the sender's cache has no room.
	noSlot = math.MaxUint16
)

// cache is one end of the marshalling cache of one direction. It grows as it is used.
type cache struct {
	size int
	// next is the slot whose turn it is.
	next int

	// slots is the receiver's, and bytes what it takes. filled is set if the current frame has filled one.
	slots  []identifier
	bytes  int
	filled bool

	// remembered is the sender's, and oldest the one to be replaced. unsent is set if the receiver may miss a frame.
	remembered []remembered
	oldest     int
	unsent     bool
}

// remembered is an identifier that the receiver holds. Its strings point into text, which is used again for its
// successor: they must not keep a message in memory, and a queue with many producers should not allocate for each.
type remembered struct {
	identifier
	text []byte
	slot uint16
}

func (c *coder) throughCache(v *identifier, first, last byte) {
	if c.writing {
		c.writeCached(v, first, last)
	} else {
		c.readCached(v, first, last)
	}
}

func (c *coder) writeCached(v *identifier, first, last byte) {
	slot, known := c.cache.find(v)
	if !known {
		slot = uint16(c.cache.next)
		c.cache.next = (c.cache.next + 1) % c.cache.size
	}
	c.present(!known)
	c.uint16(&slot)
	if !known {
		c.identifierFields(v, first, last)
		c.cache.remember(v, slot)
	}
}

func (c *cache) find(v *identifier) (slot uint16, known bool) {
	for i := range c.remembered {
		if r := &c.remembered[i]; r.typ == v.typ && (v.typ == 0 || r.identifier == *v) {
			return r.slot, true
		}
	}
	return 0, false
}

func (c *cache) remember(v *identifier, slot uint16) {
	const longestBytes = 256
	if c.oldest == len(c.remembered) {
		c.remembered = append(c.remembered, remembered{})
	}
	r := &c.remembered[c.oldest]
	c.oldest = (c.oldest + 1) % rememberedIdentifiers
	if len(v.name)+len(v.branch) > longestBytes {
		r.typ = typeMessageID // No identifier has that type.
		return
	}
	r.text = append(append(r.text[:0], v.name...), v.branch...)
	r.identifier, r.slot = *v, slot
	r.name, r.branch = asString(r.text[:len(v.name)]), asString(r.text[len(v.name):])
}

// beginFrame forgets everything if the last frame was not sent, as after an error or a panic.
func (c *cache) beginFrame() {
	if c.unsent {
		c.remembered, c.oldest = nil, 0
	}
	c.unsent = true
}

func (c *coder) readCached(v *identifier, first, last byte) {
	var slot uint16
	fresh := c.present(false)
	c.uint16(&slot)
	if fresh {
		c.identifierFields(v, first, last)
	}
	switch {
	case c.err != nil, fresh && slot == noSlot:
	case int(slot) >= c.cache.size:
		c.fail("it names slot %d of a cache of %d", slot, c.cache.size)
	case fresh:
		c.cache.fill(int(slot), v)
		if c.cache.bytes > maxCacheBytes {
			c.fail("its marshalling cache holds more than %d bytes; set wireFormat.cacheEnabled=false", maxCacheBytes)
		}
	case int(slot) < len(c.cache.slots):
		*v = c.cache.slots[slot]
		c.allows(v, first, last)
	}
}

func (c *cache) fill(slot int, v *identifier) {
	if missing := slot + 1 - len(c.slots); missing > 0 {
		c.slots = slices.Grow(c.slots, missing)[:slot+1]
		c.bytes += missing * int(unsafe.Sizeof(*v))
	}
	held := *v
	held.name, held.branch = strings.Clone(v.name), strings.Clone(v.branch)
	c.set(slot, held)
	c.filled = true
	// A local transaction may have an earlier slot than the connection id within it, which is read first.
	if ahead := (slot - c.next + c.size) % c.size; ahead < c.size/2 {
		c.next = (slot + 1) % c.size
	}
}

func (c *cache) set(slot int, v identifier) {
	old := &c.slots[slot]
	c.bytes += len(v.name) + len(v.branch) - len(old.name) - len(old.branch)
	*old = v
}

// endFrame empties the slots that are next in turn. When Java finds a frame too large to send, it has already given
// slots to the frame's identifiers, and goes on to refer to them. Usually that is null, as which an empty slot reads.
// What the slot held a round ago could send a message to the wrong destination.
func (c *cache) endFrame() {
	if !c.filled {
		return
	}
	c.filled = false
	for i := range spentSlots {
		if slot := (c.next + i) % c.size; slot < len(c.slots) {
			c.set(slot, identifier{})
		}
	}
}
