package sql

import (
	"context"
	"fmt"
	"slices"

	"github.com/godwit-mq/godwit/internal/store"
)

// The kinds of records, which statements spell as numbers. Messages sort last, where an index grows most cheaply.
const (
	kindFlush      = 0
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
	// partBytes limits a row's data, and statementBytes a statement's, unless the server's packets are too small for that.
	partBytes      = 256 << 10
	statementBytes = 1 << 20
	// rowBytes is what a row costs beside its data.
	rowBytes = 64
)

// row is a record, or a part of one. Its size is that of the whole record.
type row struct {
	kind, tag  int16
	part, size int32
	number     int64
	data       []byte
}

func appendRecord(rows []row, kind int16, number int64, tag byte, data []byte) []row {
	if data == nil {
		data = []byte{} // The drivers take nil for NULL.
	}
	return append(rows, row{kind: kind, number: number, tag: int16(tag), size: int32(len(data)), data: data})
}

// cut divides records into parts that each fit a statement of limitBytes.
func cut(records []row, limitBytes int) []row {
	most := min(partBytes, limitBytes-rowBytes)
	if !slices.ContainsFunc(records, func(r row) bool { return len(r.data) > most }) {
		return records
	}
	var rows []row
	for _, r := range records {
		rest := r.data
		for len(rest) > most {
			r.data, rest = rest[:most], rest[most:]
			rows = append(rows, r)
			r.part++
		}
		r.data = rest
		rows = append(rows, r)
	}
	return rows
}

// fitting returns how many of the rows go into one statement.
func fitting(rows []row, limitBytes int) int {
	bytes := 0
	for i, r := range rows {
		bytes += rowBytes + len(r.data)
		if bytes > limitBytes {
			return i
		}
	}
	return len(rows)
}

// isOneStatement reports whether insertAll stores the records whole or not at all, even outside a transaction.
func (d *database) isOneStatement(records []row) bool {
	limitBytes := int(d.statementLimit.Load())
	rows := cut(records, limitBytes)
	return fitting(rows, limitBytes) == len(rows)
}

// insertAll calls progress after each statement.
func (d *database) insertAll(ctx context.Context, on session, records []row, progress func()) error {
	limitBytes := int(d.statementLimit.Load())
	for rows := cut(records, limitBytes); len(rows) > 0; {
		count := fitting(rows, limitBytes)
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
			complete = len(whole.data) == int(whole.size)
			if complete {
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
