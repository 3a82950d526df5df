package config

import (
	"cmp"
	"slices"
	"strings"
)

// activeProfiles returns Spring's active profiles, or its default ones if none is active.
func (l *loader) activeProfiles() []string {
	for _, name := range []string{"spring.profiles.active", "spring.profiles.default"} {
		variable := strings.ToUpper(strings.ReplaceAll(name, ".", "_"))
		list, defined := l.defines[name]
		if !defined {
			list = cmp.Or(l.source.variable(name), l.source.variable(variable))
		}
		if profiles := strings.FieldsFunc(list, func(c rune) bool { return c == ',' || c == ' ' }); len(profiles) > 0 {
			return profiles
		}
	}
	return []string{"default"}
}

// applies reports whether a file counts, by the profile attribute of its root. That is a list, of which one name has to
// be active, or inactive if it starts with !. In XML, Spring reads no & or |.
func (l *loader) applies(root *node) bool {
	wanted := strings.FieldsFunc(root.take("profile"), func(c rune) bool { return strings.ContainsRune(",; ", c) })
	active := l.activeProfiles()
	return len(wanted) == 0 || slices.ContainsFunc(wanted, func(profile string) bool {
		name, negated := strings.CutPrefix(profile, "!")
		return slices.Contains(active, name) != negated
	})
}

// profileRule is for the manual, as the attribute is taken before the file's elements are read.
func profileRule() rule {
	return text("profile", new(string), "The [profiles](configuration.md#the-file) in which the file counts.")
}
