package kahadb

// A record holds a command: its type (1), and a protocol buffer after a varint that gives its length. These are the
// types, and the numbers of the fields that matter. A transaction has field 1 if it is local, and 2 for an XID.
const (
	typeAdd               = 1  // 1 transaction, 2 destination, 3 message id, 4 frame
	typeRemove            = 2  // 1 transaction, 2 destination, 3 message id, 5 subscription key
	typePrepare           = 3  // 1 transaction
	typeCommit            = 4  // 1 transaction
	typeRollback          = 5  // 1 transaction
	typeRemoveDestination = 6  // 1 destination
	typeSubscription      = 7  // 1 destination, 2 key, 3 retroactive, 4 frame, which is absent in an unsubscription
	typeUpdate            = 10 // 1 an add
	typeAddJob            = 11 // 2 id, 4 cron, 5 delay, 6 period, 7 repeats, 8 frame, 9 due
	typeRescheduleJob     = 12 // 2 id, 3 due, 4 next due
	typeRemoveJob         = 13 // 2 id, 3 due, or -1 for any
	typeRemoveJobs        = 14 // 2 first due, 3 last due
	typeDestroyScheduler  = 15
	typeCompacted         = 16 // 1 the log that the following removes and commits were copied from
)

// byNumber has the fields of a protocol buffer. A library would refuse ActiveMQ's, where two share a number.
type byNumber struct {
	numbers [10]int64
	bytes   [10][]byte
}

func (f *byNumber) parse(data []byte) bool {
	const varint, delimited = 0, 2
	*f = byNumber{}
	in := newInput(data)
	for in.More() {
		tag := in.Unsigned()
		field := tag >> 3
		if field >= uint64(len(f.bytes)) {
			field = 0
		}
		switch tag & 7 {
		case varint:
			f.numbers[field] = int64(in.Unsigned())
		case delimited:
			f.bytes[field] = in.Bytes()
		default:
			return false
		}
	}
	return !in.Failed()
}

// transactionID is zero for none.
type transactionID struct {
	// local is the encoded id of a local transaction.
	local string
	xa    bool
	XID
}

// command is a parsed record. Its slices point into that.
type command struct {
	typ byte
	byNumber
	transaction transactionID
	// kind and name are those of the destination.
	kind int64
	name []byte
}

// The kinds of destination. Those of temporary ones are higher.
const kindQueue, kindTopic = 0, 1

func (c *command) parse(record []byte, at location) error {
	in := newInput(record)
	c.typ, c.transaction = byte(in.number(1)), transactionID{}
	ok := c.byNumber.parse(in.Bytes()) && !in.Failed() && c.typ <= typeCompacted
	if c.typ == typeUpdate {
		ok = ok && c.byNumber.parse(c.bytes[1])
	}
	switch c.typ {
	case typeAdd, typeRemove, typeUpdate:
		ok = ok && c.parseTransaction() && c.parseDestination(c.bytes[2])
	case typePrepare, typeCommit, typeRollback:
		ok = ok && c.parseTransaction()
	case typeRemoveDestination, typeSubscription:
		ok = ok && c.parseDestination(c.bytes[1])
	}
	if !ok {
		return damaged("the record in %s is not a command that Godwit knows", at)
	}
	return nil
}

func (c *command) parseDestination(data []byte) bool {
	var f byNumber
	ok := f.parse(data)
	c.kind, c.name = f.numbers[1], f.bytes[2]
	return ok && c.name != nil
}

func (c *command) parseTransaction() bool {
	if c.bytes[1] == nil {
		return true
	}
	var f byNumber
	ok := f.parse(c.bytes[1])
	c.transaction.local = string(f.bytes[1])
	if f.bytes[2] != nil {
		ok = f.parse(f.bytes[2]) && ok
		c.transaction = transactionID{xa: true, XID: XID{Format: int32(f.numbers[1]), Branch: string(f.bytes[2]), Global: string(f.bytes[3])}}
	}
	return ok
}
