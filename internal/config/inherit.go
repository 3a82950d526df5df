package config

import (
	"errors"
	"fmt"
	"slices"
)

// inherit gives each <bean parent="id"> within n the class and the properties of that template, unless it has its own.
func (l *loader) inherit(n *node) {
	if n.inherited {
		return
	}
	n.inherited, n.entered = true, true
	defer func() { n.entered = false }()
	for _, member := range n.members {
		l.inherit(member)
	}
	switch template := l.beans[n.template]; {
	case n.template == "":
	case template == nil:
		l.refuse(n, fmt.Errorf("its parent: no top-level element has the id %q", n.template))
	case template.entered:
		l.refuse(n, errors.New("it is its own parent, or lies within that; remove the parent"))
	default:
		l.inherit(template)
		l.copyTemplate(n, template)
	}
}

func (l *loader) copyTemplate(n, template *node) {
	if n.name == "bean" {
		n.name = template.name
	}
	// The copies count as settings, or many children of a large template could fill the memory.
	if !l.admitSettings(len(template.members), n.file) {
		return
	}
	own := map[string]bool{"id": true, "abstract": true}
	for _, member := range n.members {
		own[member.name] = true
		if inherited := template.member(member.name); member.merge == "true" && inherited != nil {
			l.merge(member, inherited)
		}
	}
	// Both set an entry's one destination.
	own["topic"] = own["topic"] || own["queue"]
	copied := slices.DeleteFunc(slices.Clone(template.members), func(m *node) bool { return own[m.name] })
	n.members = append(copied, n.members...)
}

// merge puts the members of a parent's collection before a bean's own. Of two properties with one key, the bean's counts.
func (l *loader) merge(own, inherited *node) {
	if props, inheritedProps := own.member("props"), inherited.member("props"); props != nil && inheritedProps != nil {
		own, inherited = props, inheritedProps
	} else if inherited.holdsNull() {
		return
	} else if inherited.merge == "" {
		l.refuse(own, errors.New(`its parent's value is no list to merge with; write merge="false" on this one`))
		return
	}
	if !l.admitSettings(len(inherited.members), own.file) {
		return
	}
	keys := map[string]bool{}
	for _, member := range own.members {
		keys[member.written("key")] = member.name == "prop"
	}
	kept := slices.DeleteFunc(slices.Clone(inherited.members), func(m *node) bool { return keys[m.written("key")] })
	own.members = append(kept, own.members...)
}

// mergeAsTheFile is Spring's word for a collection that follows default-merge.
const mergeAsTheFile = "default"

// mergeByDefault applies default-merge="true" to all within n.
func (n *node) mergeByDefault() {
	if n.merge == mergeAsTheFile {
		n.merge = "true"
	}
	for _, member := range n.members {
		member.mergeByDefault()
	}
}

// isTemplate reports whether a top-level element is only there to be a parent.
func isTemplate(n *node) bool { return n.take("abstract") == "true" }
