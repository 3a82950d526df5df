package history

import (
	"encoding/binary"
	"errors"
	"math"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/fields"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/store"
)

// Each record is the body of a message, and starts with recordVersion. Numbers are signed varints, times are in
// microseconds since 1970, and a text is its length and its bytes. A hash has 4 bytes.
//
//	page     | closed at | last arrival's key | step ... |
//	step     | number of its description | the description, if that is new | time | key | redeliveries, or count and hashes |
//	bucket   | its number | first page | last page | (hash, page - first page) ... |
//	waiting  | time | (first key of a run, its length) ... |
//
// The time and the key of a step, and the first key of a run, are differences from the one before.
const recordVersion = 1

var errBadRecord = errors.New("a record of history is malformed, or of a later version")

// description is what many steps have in common, so a page has it once.
type description struct {
	action info.Action
	// arrives is set for a step that brings the message to where. other is then where it comes from, and otherwise where it goes.
	arrives      bool
	where, other destination.Name
	// subscriber and subscription name one that is durable or shared.
	subscriber, subscription string
	client                   info.Connection
	consumer                 message.ClientID
	operator, detail         string
}

func (d *description) texts() [12]*string {
	return [...]*string{
		(*string)(&d.action), &d.where.Path, &d.other.Path, &d.subscriber, &d.subscription, &d.client.ID, &d.client.ClientID,
		&d.client.User, &d.client.Address, &d.consumer.Connection, &d.operator, &d.detail,
	}
}

// step is one thing that has happened to one message.
type step struct {
	*description
	at           int64
	key          store.Key
	redeliveries int32
	// hashes are those of the texts that an arriving message is found by.
	hashes hashes
}

type hashes struct {
	values [3]uint32
	count  uint8
}

func (h *hashes) add(hash uint32) {
	h.values[h.count] = hash
	h.count++
}

func (h *hashes) all() []uint32 { return h.values[:h.count] }

func appendNumbers(data []byte, numbers ...int64) []byte {
	for _, number := range numbers {
		data = binary.AppendVarint(data, number)
	}
	return data
}

// pageWriter encodes the steps of one page. The zero value is empty.
type pageWriter struct {
	data    []byte
	numbers map[description]int
	// recent has the last few descriptions, which are compared faster than the map hashes them.
	recent [4]struct {
		description
		number int
	}
	nextRecent int
	lastAt     int64
	lastKey    store.Key
}

func (w *pageWriter) add(s step) {
	w.addDescription(s.description)
	w.data = appendNumbers(w.data, s.at-w.lastAt, int64(s.key-w.lastKey))
	w.lastAt, w.lastKey = s.at, s.key
	if !s.arrives {
		w.data = appendNumbers(w.data, int64(s.redeliveries))
		return
	}
	w.data = appendNumbers(w.data, int64(s.hashes.count))
	for _, hash := range s.hashes.all() {
		w.data = binary.LittleEndian.AppendUint32(w.data, hash)
	}
}

func (w *pageWriter) addDescription(d *description) {
	for i := range min(w.nextRecent, len(w.recent)) {
		if recent := &w.recent[i]; recent.description == *d {
			w.data = appendNumbers(w.data, int64(recent.number))
			return
		}
	}
	number, known := w.numbers[*d]
	if !known {
		number = len(w.numbers)
	}
	recent := &w.recent[w.nextRecent%len(w.recent)]
	recent.description, recent.number = *d, number
	w.nextRecent++
	w.data = appendNumbers(w.data, int64(number))
	if known {
		return
	}
	if w.numbers == nil {
		w.numbers = map[description]int{}
	}
	w.numbers[*d] = number
	var arrives int64
	if d.arrives {
		arrives = 1
	}
	w.data = appendNumbers(w.data, arrives, int64(d.where.Kind), int64(d.other.Kind), d.consumer.Session, d.consumer.Value)
	for _, text := range d.texts() {
		w.data = append(appendNumbers(w.data, int64(len(*text))), *text...)
	}
}

// finish returns the page, and empties the writer.
func (w *pageWriter) finish(header pageHeader) []byte {
	record := append(appendNumbers([]byte{recordVersion}, header.closedAt, int64(header.through)), w.data...)
	*w = pageWriter{data: w.data[:0]}
	return record
}

// pageHeader orders a section's pages: neither field ever goes down.
type pageHeader struct {
	// closedAt is no earlier than any of its steps.
	closedAt int64
	// through is the key of the last arrival in it or before it.
	through store.Key
}

// decoder adds history's own types to what a reader knows.
type decoder struct{ fields.Reader }

func newDecoder(record []byte) *decoder {
	d := &decoder{fields.NewReader(record)}
	d.Require(d.Byte() == recordVersion)
	return d
}

func (d *decoder) err() error {
	if d.Failed() {
		return errBadRecord
	}
	return nil
}

// upTo reads a number that has to be from 0 to most.
func (d *decoder) upTo(most int) int {
	if number := d.Signed(); d.Require(0 <= number && number <= int64(most)) {
		return int(number)
	}
	return 0
}

func (d *decoder) hash() uint32 {
	if taken := d.Take(4); taken != nil {
		return binary.LittleEndian.Uint32(taken)
	}
	return 0
}

func (d *decoder) description() *description {
	read := &description{arrives: d.upTo(1) == 1}
	read.where.Kind = destination.Kind(d.upTo(int(destination.TempTopic)))
	read.other.Kind = destination.Kind(d.upTo(int(destination.TempTopic)))
	read.consumer.Session, read.consumer.Value = d.Signed(), d.Signed()
	for _, text := range read.texts() {
		*text = string(d.Take(d.upTo(len(d.Rest()))))
	}
	return read
}

// readPage visits the steps of a page, unless visit is nil. A step is valid only during the call, but its description stays.
func readPage(record []byte, visit func(*step)) (pageHeader, error) {
	d := newDecoder(record)
	header := pageHeader{closedAt: d.Signed(), through: store.Key(d.Signed())}
	var descriptions []*description
	var s step
	for visit != nil && d.More() {
		number := d.upTo(len(descriptions))
		if number == len(descriptions) {
			descriptions = append(descriptions, d.description())
		}
		s = step{description: descriptions[number], at: s.at + d.Signed(), key: s.key + store.Key(d.Signed())}
		if s.arrives {
			for range d.upTo(len(s.hashes.values)) {
				s.hashes.add(d.hash())
			}
		} else {
			s.redeliveries = int32(d.Signed())
		}
		if !d.Failed() {
			visit(&s)
		}
	}
	return header, d.err()
}

// bucketHeader tells which part of which volume a bucket is.
type bucketHeader struct {
	number              int
	firstPage, lastPage store.Key
}

func (h bucketHeader) encode() []byte {
	return appendNumbers([]byte{recordVersion}, int64(h.number), int64(h.firstPage), int64(h.lastPage))
}

func appendPosting(bucket []byte, p posting, firstPage store.Key) []byte {
	return appendNumbers(binary.LittleEndian.AppendUint32(bucket, p.hash), int64(p.page-firstPage))
}

// readBucket visits the postings of a bucket, unless visit is nil.
func readBucket(record []byte, visit func(posting)) (bucketHeader, error) {
	d := newDecoder(record)
	header := bucketHeader{d.upTo(volumeBuckets - 1), store.Key(d.Signed()), store.Key(d.Signed())}
	for visit != nil && d.More() {
		p := posting{d.hash(), header.firstPage + store.Key(d.Signed())}
		if !d.Failed() {
			visit(p)
		}
	}
	return header, d.err()
}

// maxRunKeys bounds what a few bytes of a record can stand for.
const maxRunKeys = math.MaxUint16

func encodeWaiting(at int64, keys *store.Keys) []byte {
	record := appendNumbers([]byte{recordVersion}, at)
	var previous, first store.Key
	var length int64
	endRun := func() {
		if length > 0 {
			record = appendNumbers(record, int64(first-previous), length)
			previous = first
		}
	}
	for key := range roaring64.Values(keys) {
		if key != first+store.Key(length) || length == maxRunKeys {
			endRun()
			first, length = key, 0
		}
		length++
	}
	endRun()
	return record
}

// readWaiting adds the keys of a list to a set, unless the list is from before a time. It returns the list's time.
func readWaiting(record []byte, since int64, into *store.Keys) (at int64, err error) {
	d := newDecoder(record)
	at = d.Signed()
	var first store.Key
	for at >= since && d.More() {
		first += store.Key(d.Signed())
		length := d.upTo(maxRunKeys)
		d.Require(first == keyOf(store.SequenceOf(first)))
		if !d.Failed() {
			into.AddRange(first, first+store.Key(length))
		}
	}
	return at, d.err()
}
