package replicated

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/godwit-mq/godwit/internal/store"
)

type visitor = func(key store.Key, record []byte, message *store.Add) bool

// read is like the log's Read, but fetches each damaged message from the other members. Otherwise the broker would remove
// that message, and the good copies with it. If no member has it intact, lost is called, and the read ends if that fails.
func (n *Node) read(ctx context.Context, keys []store.Key, visit visitor, lost func(damage error) error) error {
	rest, more := keys, true
	track := func(key store.Key, record []byte, message *store.Add) bool {
		rest, more = rest[slices.Index(rest, key)+1:], visit(key, record, message)
		return more
	}
	err := n.log.Read(keys, track)
	if !errors.Is(err, store.ErrDamaged) {
		return err
	}
	others := fetcher{n.network, map[string]*channel{}}
	defer others.close()
	for i, keys := 0, rest; i < len(keys) && more; i++ {
		rest = keys[i : i+1]
		damage := n.log.Read(rest, track)
		if !errors.Is(damage, store.ErrDamaged) {
			if damage != nil {
				return damage
			}
			continue
		}
		record, message, err := others.fetch(ctx, keys[i])
		if err != nil {
			return fmt.Errorf("a message is damaged here, and a replica that may have it does not answer: %w", err)
		}
		if record == nil {
			if err := lost(damage); err != nil {
				return err
			}
			continue
		}
		more = visit(keys[i], record, message)
	}
	return nil
}
