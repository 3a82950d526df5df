package wire

import (
	"bytes"
	"math"
	"slices"
	"strings"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
)

// draft is a message being changed. A part that nothing was set in keeps its bytes, and so does each field and entry
// that was not set in the other parts.
type draft struct {
	base       sections
	header     [headerFields]value
	properties [propertyFields]value
	// maps holds the entries of the parts that are maps, once they have changed.
	maps    [parts][]entry
	changed [parts]bool
	// scratch holds the new values.
	scratch []byte
}

type entry struct{ key, element value }

func newDraft(base sections) draft {
	const usualBytes = 256
	d := draft{base: base, properties: base.properties(), scratch: make([]byte, 0, usualBytes)}
	d.header = base.header()
	return d
}

// keep takes the scratch space with one more value, and returns that value.
func (d *draft) keep(scratch []byte) value {
	added := scratch[len(d.scratch):]
	d.scratch = scratch
	return added
}

// number returns a value that is null if n is 0.
func (d *draft) number(code byte, n int64) value {
	if n == 0 {
		return nil
	}
	return d.keep(appendFixed(d.scratch, code, uint64(n)))
}

// text returns a value that is null if s is empty.
func (d *draft) text(code byte, s string) value {
	if s == "" {
		return nil
	}
	return d.keep(appendText(d.scratch, code, s))
}

func (d *draft) id(id string) value {
	if id == "" {
		return nil
	}
	return d.keep(appendID(d.scratch, id))
}

func (d *draft) setHeaderField(field int, v value) { d.header[field], d.changed[partHeader] = v, true }

func (d *draft) setField(field int, v value) {
	d.properties[field], d.changed[partProperties] = v, true
}

// edit returns the entries of a map, for changing them.
func (d *draft) edit(p part) []entry {
	if !d.changed[p] {
		d.changed[p] = true
		for key, element := range d.base.content(p).entries() {
			d.maps[p] = append(d.maps[p], entry{key, element})
		}
	}
	return d.maps[p]
}

func (d *draft) remove(p part, key string) {
	if d.base.content(p).get(key) != nil {
		d.maps[p] = slices.DeleteFunc(d.edit(p), func(e entry) bool { return e.key.text() == key })
	}
}

// set gives a key a value. It is called at most once for each key.
func (d *draft) set(p part, key string, neutral any) {
	keyCode := byte(codeSymbol)
	if p == partApplication {
		keyCode = codeString
	}
	d.remove(p, key)
	d.maps[p] = append(d.edit(p), entry{d.keep(appendText(d.scratch, keyCode, key)), d.keep(appendValue(d.scratch, neutral))})
}

func (d *draft) setAddress(field int, annotation string, name destination.Name) {
	if name.IsZero() {
		d.setField(field, nil)
		d.remove(partAnnotations, annotation)
		return
	}
	d.setField(field, d.text(codeString, name.String()))
	d.set(partAnnotations, annotation, int8(name.Kind-destination.Queue))
}

// setHeader changes the fields in which two headers differ.
func (d *draft) setHeader(old, h *message.Header) {
	if h.Persistent != old.Persistent {
		d.setHeaderField(fieldDurable, d.keep(appendBool(d.scratch, h.Persistent)))
	}
	if h.Priority != old.Priority {
		d.setHeaderField(fieldPriority, d.keep(appendFixed(d.scratch, codeUbyte, uint64(h.Priority))))
	}
	if h.Redeliveries != old.Redeliveries {
		d.setHeaderField(fieldDeliveryCount, d.number(codeUint, int64(max(h.Redeliveries, 0))))
		d.setHeaderField(fieldFirstAcquirer, nil)
	}
	if h.Expiration != old.Expiration {
		var ttl int64
		if left := h.Expiration - h.InTime; h.Expiration > 0 && left <= math.MaxUint32 {
			ttl = max(left, 1)
		}
		d.setHeaderField(fieldTTL, d.number(codeUint, ttl))
		d.setField(fieldExpiry, d.number(codeTimestamp, h.Expiration))
	}
	if h.ID != old.ID || h.Label != old.Label {
		d.setField(fieldMessageID, d.id(h.MessageID()))
	}
	if h.UserID != old.UserID {
		d.setField(fieldUserID, d.text(codeBinary, h.UserID))
	}
	if h.Destination != old.Destination {
		d.setAddress(fieldTo, annotationToKind, h.Destination)
	}
	if h.ReplyTo != old.ReplyTo {
		d.setAddress(fieldReplyTo, annotationBackKind, h.ReplyTo)
	}
	if h.Type != old.Type {
		d.setField(fieldSubject, d.text(codeString, h.Type))
	}
	if h.CorrelationID != old.CorrelationID {
		d.setField(fieldCorrelationID, d.id(h.CorrelationID))
	}
	if h.Timestamp != old.Timestamp {
		d.setField(fieldCreation, d.number(codeTimestamp, h.Timestamp))
	}
	if h.GroupID != old.GroupID {
		d.setField(fieldGroupID, d.text(codeString, h.GroupID))
	}
	if h.GroupSequence != old.GroupSequence {
		d.setField(fieldGroupSequence, d.number(codeUint, int64(h.GroupSequence)))
	}
}

// setProperties changes the properties in which two sets differ.
func (d *draft) setProperties(old, properties message.Map) {
	has := func(set message.Map, name string) bool {
		return slices.ContainsFunc(set, func(e message.Entry) bool { return e.Name == name })
	}
	for _, property := range old {
		if !has(properties, property.Name) {
			d.remove(placeOf(property.Name))
		}
	}
	for _, property := range properties {
		if !has(old, property.Name) || !bytes.Equal(appendValue(nil, old.Get(property.Name)), appendValue(nil, property.Value)) {
			d.setProperty(property)
		}
	}
}

// placeOf returns the map that a property belongs in, and its key there.
func placeOf(name string) (p part, key string) {
	if key, ok := strings.CutPrefix(name, annotationPrefix); ok && !strings.HasPrefix(key, jmsAnnotations) {
		return partAnnotations, key
	}
	if key, ok := strings.CutPrefix(name, footerPrefix); ok {
		return partFooter, key
	}
	return partApplication, name
}

func (d *draft) setProperty(property message.Entry) {
	for _, standIn := range fieldProperties {
		if s, ok := property.Value.(string); ok && property.Name == standIn.name {
			d.setField(standIn.field, d.text(standIn.code, s))
			return
		}
	}
	if property.Name != encodingProperty && property.Name != nativeProperty {
		p, key := placeOf(property.Name)
		d.set(p, key, property.Value)
	}
}

// append encodes the draft, without any delivery annotations. body, unless it is nil, appends another body.
func (d *draft) append(data []byte, body func([]byte) []byte) []byte {
	mapDescriptors := [parts]uint64{
		partAnnotations: descriptorAnnotations, partApplication: descriptorApplicationProperties, partFooter: descriptorFooter,
	}
	for p := range parts {
		switch {
		case p == partBody && body != nil:
			data = body(data)
		case p == partHeader && !d.changed[p]:
			data = append(data, d.base.headerSection()...)
		case !d.changed[p]:
			data = append(data, d.base.part(p)...)
		case p == partHeader:
			data = appendFields(data, descriptorHeader, d.header[:])
		case p == partProperties:
			data = appendFields(data, descriptorProperties, d.properties[:])
		case len(d.maps[p]) > 0:
			var start int
			data, start = beginCompound(appendDescriptor(data, mapDescriptors[p]), codeMap)
			for _, e := range d.maps[p] {
				data = append(append(data, e.key...), e.element...)
			}
			data = endCompound(data, start, 2*len(d.maps[p]))
		}
	}
	return data
}

// size is about what append adds, apart from another body.
func (d *draft) size() int {
	const framingBytes = 96
	return len(d.base.all()) + len(d.scratch) + framingBytes
}

func appendFields(data []byte, descriptor uint64, fields []value) []byte {
	for len(fields) > 0 && fields[len(fields)-1] == nil {
		fields = fields[:len(fields)-1]
	}
	data, start := beginCompound(appendDescriptor(data, descriptor), codeList)
	for _, field := range fields {
		if field == nil {
			data = append(data, codeNull)
		}
		data = append(data, field...)
	}
	return endCompound(data, start, len(fields))
}
