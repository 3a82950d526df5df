package directory

import (
	"errors"
	"slices"
	"strings"

	"github.com/go-ldap/ldap/v3"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/security"
)

// Permission says which entries give a right, and which of their attributes lists the holders.
type Permission struct{ Filter, Attribute string }

// Permissions has the Permission of each security.Right.
type Permissions [security.Admin + 1]Permission

// found is an entry that gives a right.
type found struct {
	// path leads from the base of the search down to the entry.
	path  []*ldap.AttributeTypeAndValue
	grant security.Grant
}

// find returns the entries under a base that give rights. holder says who a listed name is.
func (p Permissions) find(c session, base string, holder func(string) (security.Holders, error)) (all []found, _ error) {
	top, err := ldap.ParseDN(c.absolute(base))
	if err != nil {
		return nil, err
	}
	for right, permission := range p {
		entries, err := c.searchTree(c.absolute(base), fill(permission.Filter), permission.Attribute)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			name, err := ldap.ParseDN(entry.DN)
			if err != nil {
				return nil, err
			}
			var f found
			for i := len(name.RDNs) - len(top.RDNs) - 1; i >= 0; i-- {
				f.path = append(f.path, name.RDNs[i].Attributes[0])
			}
			for _, member := range entry.GetEqualFoldAttributeValues(permission.Attribute) {
				var one security.Grant
				if one[right], err = holder(member); err != nil {
					return nil, err
				}
				f.grant.Add(one)
			}
			all = append(all, f)
		}
	}
	return all, nil
}

// Patterns is the layout of cachedLDAPAuthorizationMap. Under a base is an entry for each pattern, which has "$" for
// ">", and under that one for each right. The rights of temporary destinations are directly under their base.
type Patterns struct {
	QueueBase, TopicBase, TempBase string
	Permissions                    Permissions
	// Legacy takes a listed name, less its "cn=", for a group. Otherwise it names an entry of one of the two classes.
	Legacy                     bool
	GroupClass, GroupAttribute string
	UserClass, UserAttribute   string
}

func (p *Patterns) read(c session, into *security.Rights) error {
	known := map[string]security.Holders{}
	holder := func(member string) (holders security.Holders, err error) {
		holders, isKnown := known[member]
		if !isKnown {
			holders, err = p.holder(c, member)
			known[member] = holders
		}
		return holders, err
	}
	for kind, base := range map[destination.Kind]string{
		destination.Queue: p.QueueBase, destination.Topic: p.TopicBase, destination.TempQueue: p.TempBase,
	} {
		all, err := p.Permissions.find(c, base, holder)
		if err != nil {
			return err
		}
		for _, f := range all {
			if kind.IsTemporary() && len(f.path) == 1 {
				into.AddTemporary(f.grant)
			} else if !kind.IsTemporary() && len(f.path) == 2 {
				into.Add(destination.Name{Kind: kind, Path: strings.ReplaceAll(f.path[0].Value, "$", ">")}, f.grant)
			}
		}
	}
	return nil
}

func (p *Patterns) holder(c session, member string) (holders security.Holders, _ error) {
	if p.Legacy {
		return security.Holders{Groups: []string{strings.NewReplacer("cn=", "", "CN=", "").Replace(member)}}, nil
	}
	entries, err := c.searchIfThere(member, ldap.ScopeBaseObject, "(objectClass=*)", "objectClass", p.GroupAttribute, p.UserAttribute)
	if ldap.IsErrorAnyOf(err, ldap.LDAPResultReferral, ldap.LDAPResultInvalidDNSyntax) {
		return holders, nil // Like a member that does not exist, it must not cost the others their rights.
	}
	if len(entries) == 0 {
		return holders, err
	}
	is := func(class string) bool {
		return slices.ContainsFunc(entries[0].GetEqualFoldAttributeValues("objectClass"), func(c string) bool { return strings.EqualFold(c, class) })
	}
	group, user := entries[0].GetEqualFoldAttributeValue(p.GroupAttribute), entries[0].GetEqualFoldAttributeValue(p.UserAttribute)
	if is(p.GroupClass) && !is(p.UserClass) && group != "" {
		holders.Groups = []string{group}
	} else if is(p.UserClass) && !is(p.GroupClass) && user != "" {
		holders.Users = []string{user}
	}
	return holders, nil
}

// Names is the layout of LDAPAuthorizationMap, which has an entry for each destination and knows no wildcards.
type Names struct {
	Queues, Topics Branch
	// AdvisoryBase, unless it is empty, holds the rights on all advisory topics, as TempBase does on temporary ones.
	AdvisoryBase, TempBase string
	Permissions            Permissions
}

// Branch holds the entries of one kind of destination.
type Branch struct {
	// Format is the name of a destination's entry, such as "cn={0},ou=queues,dc=example,dc=org".
	Format string
	// Subtree looks for rights at any depth within that entry, and not just below it.
	Subtree bool
}

const advisoryPrefix = "ActiveMQ.Advisory."

// CheckFormat refuses a Format whose entries cannot be listed.
func CheckFormat(format string) error {
	if attribute, base, ok := strings.Cut(format, "={0},"); !ok || strings.Contains(attribute, "=") || CheckName(base) != nil {
		return errors.New("write it as ATTRIBUTE={0},BASE, such as cn={0},ou=queues,dc=example,dc=org")
	}
	return nil
}

func (n *Names) read(c session, into *security.Rights) error {
	for kind, branch := range map[destination.Kind]Branch{destination.Queue: n.Queues, destination.Topic: n.Topics} {
		attribute, base, _ := strings.Cut(branch.Format, "={0},")
		all, err := n.Permissions.find(c, base, groupNamed)
		if err != nil {
			return err
		}
		for _, f := range all {
			if len(f.path) == 0 || len(f.path) != 2 && !branch.Subtree || !strings.EqualFold(f.path[0].Type, attribute) {
				continue
			}
			if path := f.path[0].Value; kind != destination.Topic || n.AdvisoryBase == "" || !strings.HasPrefix(path, advisoryPrefix) {
				into.AddExact(destination.Name{Kind: kind, Path: path}, f.grant)
			}
		}
	}
	temporary, err := n.directlyUnder(c, n.TempBase)
	if into.AddTemporary(temporary); err != nil || n.AdvisoryBase == "" {
		return err
	}
	advisory, err := n.directlyUnder(c, n.AdvisoryBase)
	into.Add(destination.Name{Kind: destination.Topic, Path: advisoryPrefix + ">"}, advisory)
	return err
}

func (n *Names) directlyUnder(c session, base string) (grant security.Grant, _ error) {
	all, err := n.Permissions.find(c, base, groupNamed)
	for _, f := range all {
		if len(f.path) == 1 {
			grant.Add(f.grant)
		}
	}
	return grant, err
}

// groupNamed takes the first value of a distinguished name for a group.
func groupNamed(member string) (holders security.Holders, _ error) {
	if name, err := ldap.ParseDN(member); err == nil && len(name.RDNs) > 0 {
		holders.Groups = []string{name.RDNs[0].Attributes[0].Value}
	}
	return holders, nil
}
