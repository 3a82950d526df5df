package destination

import "strings"

// CutOptions splits a name as Java clients write it, such as "orders?consumer.exclusive=true". The options are no part of
// the name, and those of a composite follow its last member.
func CutOptions(text string) (name, options string) {
	name, options, _ = strings.Cut(text, "?")
	return name, options
}

// WithoutOptions returns only the name of CutOptions.
func WithoutOptions(text string) string {
	name, _ := CutOptions(text)
	return name
}
