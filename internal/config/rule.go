package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/godwit-mq/godwit/internal/setting"
)

const isHonoured, isIgnored, isRefused = setting.IsHonoured, setting.IsIgnored, setting.IsRefused

// rule says what a name means within an element.
type rule struct {
	// names are separated by spaces. Those of an honoured rule are spellings of one setting.
	names   string
	verdict setting.Verdict
	// about is the meaning, the reason for ignoring, or the problem and its remedy.
	about string
	// repeats lets the name be given more than once. With lastCounts it may be too, but only its last use is read.
	repeats, lastCounts bool
	// yieldsTo, unless it is empty, is an attribute beside which this one is not read.
	yieldsTo string
	// explain, unless it is nil, words a refusal from what the element holds. about is then only for the manual.
	explain func(at *node) error

	// A value has set. Its form and its default are for the manual.
	set           func(at *node, text string) error
	form, initial string
	// An element has open, which the manual calls too, with an empty node.
	open func(at *node) scope
	// unset, unless it is nil, is called for <null/>, which otherwise is the same as leaving the setting out.
	unset func()
	// An element within another of its own kind has outer instead, which returns the rule of that one.
	outer func() rule
}

// likewise is the meaning of a setting that the one before it describes too. The manual gives the two one row.
const likewise = "likewise"

// scope is the inside of an element.
type scope struct {
	rules []rule
	// single allows only one child.
	single bool
	// finish, unless it is nil, is called after the members have been read, if none of them was refused.
	finish func() error
}

func ignored(names, reason string) rule { return rule{names: names, verdict: isIgnored, about: reason} }
func refused(names, remedy string) rule { return rule{names: names, verdict: isRefused, about: remedy} }

// element is an element whose rules depend on its node, or that has work to do when it ends.
func element(names, about string, open func(at *node) scope) rule {
	return rule{names: names, about: about, open: open}
}

// group is an element that holds the given settings.
func group(names, about string, rules ...rule) rule {
	return element(names, about, func(*node) scope { return scope{rules: rules} })
}

// oneOf is an element that holds one of the given elements.
func oneOf(names string, rules ...rule) rule {
	return element(names, "", func(*node) scope { return scope{rules: rules, single: true} })
}

// listOf is an element that holds any number of the given elements.
func listOf(names string, rules ...rule) rule {
	for i := range rules {
		rules[i].repeats = true
	}
	return group(names, "", rules...)
}

// marker is an element whose presence is the setting.
func marker(names, about string, apply func(), rules ...rule) rule {
	return element(names, about, func(*node) scope { return scope{rules: rules, finish: always(apply)} })
}

// recursive is an element within another of its own kind, whose rule outer returns.
func recursive(names string, outer func() rule) rule {
	return rule{names: names, form: "element", about: "Another of the same kind.", outer: outer}
}

// always makes a finish that cannot fail.
func always(apply func()) func() error {
	return func() error {
		apply()
		return nil
	}
}

func (r rule) repeated() rule {
	r.repeats = true
	return r
}

func (r rule) lastCounting() rule {
	r.lastCounts = true
	return r
}

// withDefault words the default for the manual, where the field's own value would mislead.
func (r rule) withDefault(initial string) rule {
	r.initial = initial
	return r
}

// then has a value's rule call after once it has set its field.
func (r rule) then(after func(at *node) error) rule {
	set := r.set
	r.set = func(at *node, text string) error {
		if err := set(at, text); err != nil {
			return err
		}
		return after(at)
	}
	return r
}

// find returns the index of the rule for a name, or -1.
func find(rules []rule, name string) int {
	return slices.IndexFunc(rules, func(r rule) bool {
		for candidate := range strings.FieldsSeq(r.names) {
			if prefix, open := strings.CutSuffix(candidate, "*"); name == candidate || open && strings.HasPrefix(name, prefix) {
				return true
			}
		}
		return false
	})
}

// admitSettings counts further settings of a file, and refuses the file if that makes too many.
func (l *loader) admitSettings(count int, file string) bool {
	if l.settings += count; l.settings > maxSettings {
		l.refuse(&node{name: "the file", file: file}, fmt.Errorf("it has more than %d settings", maxSettings))
		return false
	}
	return true
}

// walk applies the rules of a scope to the members of its element.
func (l *loader) walk(n *node, s scope) {
	problems, members := len(l.Refused), n.members
	if id, isReference := strings.CutPrefix(n.text, "#"); isReference {
		members = append(slices.Clip(members), &node{name: "ref", file: n.file, line: n.line, text: id})
	} else if n.text != "" {
		l.refuse(n, errors.New("it holds elements, not text"))
	}
	rules := append(slices.Clip(s.rules), springRules()...)
	given, last := map[int]*node{}, map[string]*node{}
	for _, member := range members {
		last[member.name] = member
	}
	for _, member := range members {
		if member.followsSecret && find(s.rules, member.name) < 0 {
			l.refuse(n, errFollowsSecret)
			return
		}
		resolved, err := l.resolve(member)
		if !l.admitSettings(1, n.file) {
			return
		}
		if err != nil {
			l.refuse(member, err)
			continue
		}
		i := find(rules, resolved.name)
		if i < 0 {
			l.refuse(resolved, unknown(resolved.name, n.name, rules))
			continue
		}
		if reason := overridden(rules[i], member, last); reason != "" {
			l.ignore(member, reason)
			l.passOver(member)
			continue
		}
		slot := i
		if s.single && i < len(s.rules) {
			slot = -1
		}
		if earlier := given[slot]; earlier != nil && !rules[i].repeats && rules[i].verdict == isHonoured {
			l.refuse(member, fmt.Errorf("%s already has %s, on line %d; keep one of the two", n.name, earlier.name, earlier.line))
			continue
		}
		given[slot] = resolved
		l.apply(resolved, rules[i])
	}
	if s.finish != nil && len(l.Refused) == problems {
		l.refuse(n, s.finish())
	}
}

const givenAgain = "it is given again below, and ActiveMQ too reads only the last"

// overridden says why another member takes the place of this one, or returns "" if none does. last has the last of each name.
func overridden(r rule, member *node, last map[string]*node) string {
	switch winner := last[r.yieldsTo]; {
	case r.lastCounts && last[member.name] != member:
		return givenAgain
	case r.yieldsTo != "" && winner != nil && winner.text != "" && member.text != "":
		return "the element has a " + r.yieldsTo + " too, and ActiveMQ too reads only the " + r.yieldsTo + "; write one element for each"
	}
	return ""
}

func (l *loader) apply(n *node, r rule) {
	switch {
	case r.verdict == isIgnored:
		l.ignore(n, r.about)
		l.passOver(n)
	case r.isNull(n):
		l.refuse(n, r.applyNull())
	case r.explain != nil:
		l.refuse(n, r.explain(n))
	case r.verdict == isRefused:
		l.refuse(n, errors.New(r.about))
	case r.outer != nil && n.entered:
		l.refuse(n, errors.New("it holds itself; remove the reference that leads back to it"))
	case r.outer != nil:
		n.entered = true
		l.apply(n, r.outer())
		n.entered = false
	case r.open != nil:
		l.walk(n, r.open(n))
	case len(n.members) == 0:
		l.refuse(n, l.setValue(n, n, r))
	case n.text != "" || len(n.members) > 1 && !r.repeats:
		l.refuse(n, errors.New("it takes one value"))
	default:
		for _, value := range n.members {
			l.refuse(n, l.setValue(n, value, r))
		}
	}
}

// setValue gives a setting the text of value, which is n itself or one of its members.
func (l *loader) setValue(n, value *node, r rule) error {
	text, err := l.textOf(n, value)
	if err != nil {
		return err
	}
	err = r.set(n, text)
	if reason, isSet := errors.AsType[partlyIgnored](err); isSet {
		l.ignore(n, string(reason))
		return nil
	}
	return err
}

// partlyIgnored is what a rule returns that has set its field, but has left a part of the value unread for this reason.
type partlyIgnored string

func (p partlyIgnored) Error() string { return string(p) }

// unknown words the refusal of a name that has no rule.
func unknown(name, within string, rules []rule) error {
	const mostEdits = 3
	best, bestDistance := "", min(mostEdits, len(name)/3)+1
	for _, r := range rules {
		for candidate := range strings.FieldsSeq(r.names) {
			if max(len(name)-len(candidate), len(candidate)-len(name)) >= bestDistance {
				continue
			}
			if d := distance(strings.ToLower(name), strings.ToLower(candidate)); d < bestDistance {
				best, bestDistance = candidate, d
			}
		}
	}
	switch simple := name[strings.LastIndex(name, ".")+1:]; {
	case best != "":
		return fmt.Errorf("%s has no such setting; did you mean %s?", within, best)
	case name == "bean" || simple != name && simple != "" && 'A' <= simple[0] && simple[0] <= 'Z':
		return refusedClass(simple, within)
	}
	return fmt.Errorf("%s has no such setting; remove it, or look it up in docs/reference/settings.md", within)
}

// distance counts the insertions, deletions and replacements that turn a into b.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			replace := diagonal
			if a[i] != b[j] {
				replace++
			}
			diagonal, row[j+1] = row[j+1], min(replace, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
