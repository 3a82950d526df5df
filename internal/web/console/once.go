package console

import (
	"crypto/sha256"
	"fmt"
	"html/template"
	"sync"
)

// keptForms is how many forms that have acted are remembered.
const keptForms = 4096

// formKey stands for a user, the random token that a form was shown with, and all its fields. So a form that is
// changed and sent again is another.
type formKey [sha256.Size]byte

func (v *view) formKey() formKey {
	return sha256.Sum256(fmt.Appendf(nil, "%#v %s", v.User.Account(), v.query.Encode()))
}

// forms lets each form act once, however often a browser sends it.
type forms struct {
	mu    sync.Mutex // guards what follows
	byKey map[formKey]*submission
	order []formKey // the oldest first
}

type submission struct {
	mu sync.Mutex // is held while the form acts
	// next is the page with its result. It is empty until the form has succeeded.
	next template.URL
}

// once calls act unless it has succeeded for this form, and returns the address that it gave. A repeat that comes while
// the first is acting waits for that.
func (f *forms) once(key formKey, act func() (template.URL, error)) (next template.URL, repeated bool, err error) {
	s := f.submission(key)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next != "" {
		return s.next, true, nil
	}
	next, err = act()
	if err == nil {
		s.next = next
	}
	return next, false, err
}

func (f *forms) submission(key formKey) *submission {
	f.mu.Lock()
	defer f.mu.Unlock()
	if known := f.byKey[key]; known != nil {
		return known
	}
	if f.byKey == nil {
		f.byKey = map[formKey]*submission{}
	}
	if len(f.order) == keptForms {
		delete(f.byKey, f.order[0])
		f.order = f.order[1:]
	}
	f.byKey[key] = new(submission)
	f.order = append(f.order, key)
	return f.byKey[key]
}
