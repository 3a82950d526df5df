package security

// Reviewer is an Authenticator that can look a user up without credentials.
type Reviewer interface {
	// Review returns what a principal that logged in earlier would be now, or nil if it could not log in any more.
	Review(earlier *Principal) *Principal
}

// Review asks the authenticator if it is a Reviewer. Otherwise the earlier login stands.
func Review(authenticator Authenticator, earlier *Principal) *Principal {
	if reviewer, ok := authenticator.(Reviewer); ok {
		return reviewer.Review(earlier)
	}
	return earlier
}

// Review implements Reviewer.
func (u *Users) Review(earlier *Principal) *Principal {
	if user := u.byName[earlier.Name]; user != nil {
		return &user.Principal
	}
	if u.anonymous != nil && u.anonymous.Name == earlier.Name {
		return u.anonymous
	}
	return nil
}
