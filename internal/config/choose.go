package config

import (
	"errors"
	"fmt"
)

// brokerChoice is the placeholder that names the broker to run, of several in a file.
const brokerChoice = "godwit.broker"

// chooseBroker returns the broker that this process runs, or nil once it has reported why there is none, and the others.
func (l *loader) chooseBroker(root *node, top []*node) (chosen *node, others []*node) {
	wanted, isChosen := l.defines[brokerChoice]
	var matching []*node
	for _, n := range top {
		if n.name != "broker" {
			continue
		}
		n.used = true
		if !isChosen || n.written("id") == wanted || l.nameOf(n) == wanted {
			matching = append(matching, n)
		} else {
			others = append(others, n)
			l.ignore(n, "-D "+brokerChoice+" chooses another; run this one in a process of its own")
		}
	}
	switch {
	case len(matching) == 0 && len(others) == 0:
		l.refuse(root, errors.New("there is no <broker> element"))
		return nil, nil
	case len(matching) == 0:
		l.refuse(root, fmt.Errorf("no <broker> has the brokerName or id %q, which -D %s asks for", wanted, brokerChoice))
		return nil, others
	case len(matching) > 1:
		l.refuse(matching[1], fmt.Errorf("a process runs one broker, and there is another on line %d; "+
			"start a process for each, with -D %s=NAME, which is its brokerName or id", matching[0].line, brokerChoice))
	}
	return matching[0], append(others, matching[1:]...)
}

func (l *loader) nameOf(broker *node) string {
	name := "localhost"
	r := text("brokerName name", &name, "")
	for _, member := range broker.members {
		if find([]rule{r}, member.name) == 0 {
			l.apply(member, r)
		}
	}
	return name
}
