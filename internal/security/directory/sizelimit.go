package directory

// OpenLDAP ends a search after 500 entries by default, however it is paged. This file splits a search that meets such
// a limit into smaller ones.

import (
	"fmt"
	"maps"
	"slices"

	"github.com/go-ldap/ldap/v3"
	"golang.org/x/sync/errgroup"
)

// maxPendingSearches is how many searches are under way at once on a connection.
const maxPendingSearches = 16

func isOverLimit(err error) bool {
	return ldap.IsErrorAnyOf(err, ldap.LDAPResultSizeLimitExceeded, ldap.LDAPResultAdminLimitExceeded)
}

// searchTree returns all that match at any depth below a base, which need not exist. If they are too many for one
// search, it searches each child of the base by itself.
func (c session) searchTree(base, filter, attribute string) ([]*ldap.Entry, error) {
	entries, err := c.searchIfThere(base, ldap.ScopeWholeSubtree, filter, attribute)
	if !isOverLimit(err) {
		return entries, err
	}
	children, err := c.children(base, "", 0)
	if err != nil {
		return nil, fmt.Errorf("list %s, which is over the server's size limit: %w", base, err)
	}
	found := make([][]*ldap.Entry, len(children))
	var searches errgroup.Group
	searches.SetLimit(maxPendingSearches)
	for i, child := range slices.Sorted(maps.Keys(children)) {
		searches.Go(func() (err error) {
			found[i], err = c.searchUnpaged(child, ldap.ScopeWholeSubtree, filter, attribute)
			return err
		})
	}
	if err := searches.Wait(); err != nil {
		return nil, fmt.Errorf("search within %s: %w", base, err)
	}
	return slices.Concat(found...), nil
}

// searchUnpaged can run beside other searches, as a paged one cannot. Beside an error it returns the entries that came.
func (c session) searchUnpaged(base string, scope int, filter, attribute string) ([]*ldap.Entry, error) {
	result, err := c.Search(ldap.NewSearchRequest(base, scope, ldap.DerefAlways, 0, 0, false, filter, []string{attribute}, nil))
	switch {
	case ldap.IsErrorWithCode(err, ldap.LDAPResultNoSuchObject):
		return nil, nil // It has been deleted meanwhile.
	case result == nil:
		return nil, err
	}
	return result.Entries, err
}

// children returns the names of the entries directly under a base that match all the conditions, which have fixed so
// many characters at the start of a name.
//
// If they are too many, those that did come show how to split them. After orders.eu and orders.us, it lists
// (cn=orders.e*), then (cn=orders.u*), and then whatever matches neither.
func (c session) children(base, conditions string, fixed int) (map[string]bool, error) {
	all := map[string]bool{}
	for {
		entries, err := c.searchUnpaged(base, ldap.ScopeSingleLevel, "(&(objectClass=*)"+conditions+")", noAttributes)
		if err == nil {
			for _, entry := range entries {
				all[entry.DN] = true
			}
			return all, nil
		}
		if !isOverLimit(err) || len(entries) == 0 {
			return nil, err
		}
		prefixes, length, err := prefixFilters(entries, fixed)
		if err != nil {
			return nil, err
		}
		for _, prefix := range prefixes {
			some, err := c.children(base, conditions+prefix, length)
			if err != nil {
				return nil, err
			}
			maps.Copy(all, some)
			conditions += "(!" + prefix + ")"
		}
		// An attribute without a rule for substrings matches neither a prefix nor its negation.
		if i := slices.IndexFunc(entries, func(entry *ldap.Entry) bool { return !all[entry.DN] }); i >= 0 {
			return nil, fmt.Errorf("%s is not found by the start of its name; raise the limit for connectionUsername", entries[i].DN)
		}
	}
}

// prefixFilters returns filters that together match the entries, each by the first characters of a name, and how many
// characters that is: one more than the names share, and than are fixed already.
func prefixFilters(entries []*ldap.Entry, fixed int) (filters []string, length int, _ error) {
	var attributes []string
	var values [][]rune
	for _, entry := range entries {
		name, err := ldap.ParseDN(entry.DN)
		if err != nil || len(name.RDNs) == 0 {
			return nil, 0, fmt.Errorf("%q is not the name of an entry", entry.DN)
		}
		own := name.RDNs[0].Attributes[0]
		attributes, values = append(attributes, own.Type), append(values, []rune(own.Value))
	}
	lowest, highest := slices.MinFunc(values, slices.Compare), slices.MaxFunc(values, slices.Compare)
	shared := 0
	for shared < len(lowest) && lowest[shared] == highest[shared] {
		shared++
	}
	length = max(shared, fixed) + 1
	for i, value := range values {
		pattern := ldap.EscapeFilter(string(value[:min(length, len(value))]))
		if len(value) >= length {
			pattern += "*"
		}
		filters = append(filters, "("+attributes[i]+"="+pattern+")")
	}
	slices.Sort(filters)
	return slices.Compact(filters), length, nil
}
