package security

// Reviewer is an Authenticator that can look a user up without credentials.
type Reviewer interface {
	// Review returns what a principal that logged in earlier would be now, or nil if it could not log in any more.
	Review(earlier *Principal) *Principal
}

// Watched is an Authenticator, or a part of one, whose users change without a reload.
type Watched interface {
	// Revision looks for a change, and so may block. After one, it returns more than any Watched has before.
	Revision() int64
}

// Review asks the authenticator if it is a Reviewer. Otherwise the earlier login stands, unless it is of a kind that only
// a Reviewer makes. So LDAP does not vouch for a user who has been removed from a file.
func Review(authenticator Authenticator, earlier *Principal) *Principal {
	if reviewer, ok := authenticator.(Reviewer); ok {
		return reviewer.Review(earlier)
	}
	if earlier.Listed || earlier.Guest || earlier.Issuer != "" {
		return nil
	}
	return earlier
}

// Review implements Reviewer.
func (u *Users) Review(earlier *Principal) *Principal {
	if earlier.Issuer != "" {
		return nil
	}
	if user := u.byName[earlier.Name]; user != nil && !earlier.Guest {
		return &user.Principal
	}
	if u.anonymous != nil && u.anonymous.Name == earlier.Name {
		return u.anonymous
	}
	return nil
}
