package tally

import (
	"sync"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/usage"
)

// Quotas returns the quotas of the destinations that a name lists, one for each destination that has one.
type Quotas func(destination.Name) []*usage.Meter

// List counts a backlog whose messages are for many destinations, such as the scheduler's. It remembers each message,
// as the owners of such backlogs do too. The zero value is empty.
type List struct {
	mu       sync.Mutex // guards what follows
	items    map[store.Key]item
	accounts map[destination.Name]*account
	total    Size
}

type item struct {
	bytes   int64
	account *account // nil if the message is for no destination
}

// account is what a list holds for one name.
type account struct {
	name   destination.Name
	quotas []*usage.Meter
	Size
}

func (a *account) charge(bytes int64) {
	for _, quota := range a.quotas {
		quota.Add(bytes)
	}
}

// Size returns the total.
func (l *List) Size() Size {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.total
}

// Add counts a message, unless it has done so already. to may be zero.
func (l *List) Add(key store.Key, bytes int64, to destination.Name, quotas Quotas) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, known := l.items[key]; known {
		return
	}
	if l.items == nil {
		l.items = map[store.Key]item{}
	}
	added := item{bytes: bytes}
	if !to.IsZero() {
		added.account = l.accountOf(to, quotas)
	}
	l.items[key] = added
	l.count(added, 1)
}

func (l *List) accountOf(name destination.Name, quotas Quotas) *account {
	if l.accounts == nil {
		l.accounts = map[destination.Name]*account{}
	}
	a := l.accounts[name]
	if a == nil {
		a = &account{name: name.Clone(), quotas: quotas(name)}
		l.accounts[a.name] = a
	}
	return a
}

func (l *List) count(i item, sign int64) {
	change := Size{sign, sign * i.bytes}
	l.total.add(change)
	if a := i.account; a != nil {
		a.add(change)
		a.charge(change.Bytes)
		if a.Messages == 0 {
			delete(l.accounts, a.name)
		}
	}
}

// Remove undoes Add, if the list has the key.
func (l *List) Remove(key store.Key) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if removed, known := l.items[key]; known {
		delete(l.items, key)
		l.count(removed, -1)
	}
}

// Clear removes all messages.
func (l *List) Clear() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, removed := range l.items {
		l.count(removed, -1)
	}
	l.items = nil
}

// Charged returns the bytes that a quota is charged for one message.
func (l *List) Charged(key store.Key, quota *usage.Meter) (bytes int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if found := l.items[key]; found.account != nil {
		for _, each := range found.account.quotas {
			if each == quota {
				bytes += found.bytes
			}
		}
	}
	return bytes
}

// ChargeTo moves the bytes to other quotas.
func (l *List) ChargeTo(quotas Quotas) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, a := range l.accounts {
		former := *a
		a.quotas = quotas(a.name)
		a.charge(a.Bytes)
		former.charge(-a.Bytes)
	}
}
