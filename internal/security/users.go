package security

import "errors"

var errNoSuchUser = errors.New("there is no such user")

// User is a login.
type User struct {
	Principal
	Password *Password
}

// Users is an Authenticator that has a fixed list of logins.
type Users struct {
	byName    map[string]*User
	anonymous *Principal
	// dearest is the password that takes longest to check.
	dearest *Password
}

// NewUsers lists the logins. anonymous, unless it is nil, is who a client is that gives neither name nor password.
func NewUsers(users []User, anonymous *Principal) *Users {
	u := &Users{byName: map[string]*User{}, dearest: new(Password)}
	if anonymous != nil {
		u.anonymous = &Principal{Name: anonymous.Name, Groups: anonymous.Groups, Guest: true}
	}
	for _, user := range users {
		user.Listed = true
		u.byName[user.Name] = &user
		if user.Password.cost > u.dearest.cost {
			u.dearest = &Password{hash: user.Password.hash, cost: user.Password.cost}
		}
	}
	return u
}

// Authenticate implements Authenticator.
func (u *Users) Authenticate(credentials Credentials) (*Principal, error) {
	if u.anonymous != nil && credentials.User == "" && credentials.Password == "" {
		return u.anonymous, nil
	}
	user, err := u.byName[credentials.User], errNoSuchUser
	if user != nil && credentials.User != "" {
		if err = user.Password.check(credentials.Password); err == nil {
			return &user.Principal, nil
		} else if user.Password.hash != nil {
			return nil, err
		}
	}
	// Every refusal takes the time of a hash, or it would tell which names exist.
	if busy := u.dearest.check(digestKey); errors.Is(busy, errBusy) {
		return nil, busy
	}
	return nil, err
}
