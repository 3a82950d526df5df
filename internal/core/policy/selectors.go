package policy

import (
	"regexp"
	"slices"

	"github.com/godwit-mq/godwit/internal/selector"
)

// maxSelectors bounds those that one queue remembers. The oldest make way.
const maxSelectors = 256

var likeWildcard = regexp.MustCompile(`(?i)\bLIKE\s+'(?:[^']|'')*[%_]`)

// Admits reports whether a queue that remembers some selectors has to remember another.
func (c *SelectorCache) Admits(known []*selector.Selector, s *selector.Selector) bool {
	if c.IgnoreWildcards && likeWildcard.MatchString(s.String()) {
		return false
	}
	return !slices.ContainsFunc(known, func(each *selector.Selector) bool { return each.String() == s.String() })
}

// Add returns what the queue remembers then.
func (c *SelectorCache) Add(known []*selector.Selector, s *selector.Selector) []*selector.Selector {
	if c.Single {
		known = nil
	}
	return append(known[max(len(known)+1-maxSelectors, 0):], s)
}
