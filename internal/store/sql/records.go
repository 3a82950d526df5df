package sql

import (
	"context"
	"fmt"
	"slices"

	"github.com/godwit-mq/godwit/internal/store"
)

// The kinds of records, which statements spell as numbers. Messages sort last, where an index grows most cheaply.
const (
	kindCheckpoint = 1
	kindChange     = 2
	kindMessage    = 3
)

// The tags of changes.
const (
	tagChange   = 0
	tagTakeover = 1
)

const (
	// partBytes limits a row's data, and statementBytes a statement's. Escaped, that still fits MySQL's smallest default packet.
	partBytes      = 256 << 10
	statementBytes = 1 << 20
	// rowBytes is what a row costs beside its data.
	rowBytes = 64
)

// row is a part of a record. Its size is that of the whole record.
type row struct {
	kind, tag  int16
	part, size int32
	number     int64
	data       []byte
}

func appendRecord(rows []row, kind int16, number int64, tag byte, data []byte) []row {
	r := row{kind: kind, number: number, tag: int16(tag), size: int32(len(data)), data: []byte{}}
	if len(data) == 0 {
		return append(rows, r)
	}
	for part := range slices.Chunk(data, partBytes) {
		r.data = part
		rows = append(rows, r)
		r.part++
	}
	return rows
}

// fitting returns how many of the rows go into one statement.
func fitting(rows []row) int {
	bytes := 0
	for i, r := range rows {
		if bytes += rowBytes + len(r.data); bytes > statementBytes {
			return i
		}
	}
	return len(rows)
}

// insertAll calls progress after each statement.
func (d *database) insertAll(ctx context.Context, on session, rows []row, progress func()) error {
	for len(rows) > 0 {
		count := fitting(rows)
		statement, arguments := d.insert(d.records, rows[:count])
		if _, err := on.ExecContext(ctx, statement, arguments...); err != nil {
			return err
		}
		rows = rows[count:]
		progress()
	}
	return nil
}

// readRecords visits the whole records of a kind that are numbered from first to last, in order.
func (d *database) readRecords(ctx context.Context, on session, kind int16, first, last int64, visit func(row) error) error {
	var whole, r row
	complete := true
	err := d.each(ctx, on, "SELECT number, part, tag, size, data FROM {records} WHERE kind = ? AND number BETWEEN ? AND ? ORDER BY number, part",
		[]any{kind, first, last}, []any{&r.number, &r.part, &r.tag, &r.size, &r.data}, func() error {
			switch {
			case complete && r.part == 0:
				whole = r
			case !complete && r.number == whole.number && r.part == whole.part+1:
				whole.part, whole.data = r.part, append(whole.data, r.data...)
			default:
				return d.damaged("record %d of kind %d, or the one before it, lacks a part", r.number, kind)
			}
			if complete = len(whole.data) == int(whole.size); complete {
				return visit(whole)
			}
			return nil
		})
	if err == nil && !complete {
		return d.damaged("record %d of kind %d has the wrong size", whole.number, kind)
	}
	return err
}

func (d *database) damaged(format string, arguments ...any) error {
	return fmt.Errorf("%w in the table %s: %s", store.ErrDamaged, d.records, fmt.Sprintf(format, arguments...))
}

// last is an expression for the highest number of a kind, or 0.
func last(kind int) string {
	return fmt.Sprintf("COALESCE((SELECT MAX(number) FROM {records} WHERE kind = %d), 0)", kind)
}
