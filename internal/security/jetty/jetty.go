// Package jetty reads the realm file in which ActiveMQ 5 lists the users of its console, and knows the logins that
// ActiveMQ comes with.
package jetty

import (
	"crypto/md5"
	"encoding/hex"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/godwit-mq/godwit/internal/security"
)

// ErrStock refuses one of the Stock logins.
var ErrStock = errors.New("this is a password that ActiveMQ comes with, which everybody knows, so the HTTP port never accepts it; " +
	"give the user another, or log in as admin with the password in admin.password in the data folder")

// Stock returns the logins that are in the files of a new ActiveMQ.
func Stock() []security.Credentials {
	return []security.Credentials{
		{User: "admin", Password: "admin"}, {User: "user", Password: "user"},
		{User: "system", Password: "manager"}, {User: "guest", Password: "password"},
	}
}

// IsStock reports whether a login is one of Stock. LDAP would take the name in any case, and with spaces around it.
func IsStock(given security.Credentials) bool {
	return slices.ContainsFunc(Stock(), func(stock security.Credentials) bool {
		return strings.EqualFold(strings.TrimSpace(given.User), stock.User) && given.Password == stock.Password
	})
}

// Realm is a security.Authenticator. The roles of a user are its groups.
type Realm struct {
	users *security.Users
	// digested has the users whose password in users is the hexadecimal MD5 of the real one.
	digested map[string]bool
}

// NewRealm takes the entries of a realm file, each "password, role, role". It leaves out those that it cannot use, and
// says why for each, by name.
func NewRealm(entries map[string]string) (_ *Realm, problems map[string]error) {
	realm, problems := &Realm{digested: map[string]bool{}}, map[string]error{}
	var users []security.User
	for name, entry := range entries {
		fields := strings.Split(entry, ",")
		for i := range fields {
			fields[i] = strings.TrimSpace(fields[i])
		}
		password, digested, err := parsePassword(fields[0])
		if err != nil {
			problems[name] = err
			continue
		}
		realm.digested[name] = digested
		users = append(users, security.User{Principal: security.Principal{Name: name, Groups: fields[1:]}, Password: password})
	}
	realm.users = security.NewUsers(users, nil)
	return realm, problems
}

func parsePassword(text string) (_ *security.Password, digested bool, err error) {
	switch scheme, rest, found := strings.Cut(text, ":"); {
	case !found:
	case scheme == "OBF":
		text, err = reveal(rest)
	case scheme == "MD5":
		if sum, notHex := hex.DecodeString(rest); notHex != nil || len(sum) != md5.Size {
			err = errors.New("MD5: must be followed by 32 hexadecimal digits")
		}
		text, digested = strings.ToLower(rest), true
	case scheme == "CRYPT" || scheme == "MD":
		err = errors.New("a password in the form " + scheme + ": cannot be checked; replace it by a hash from godwit hash-password")
	}
	if err == nil && text == "" {
		err = errors.New("it has no password")
	}
	if err != nil {
		return nil, false, err
	}
	password, err := security.ParsePassword(text)
	return password, digested, err
}

// reveal undoes Jetty's obfuscation, which has four digits of base 36 for each byte of a password. They are 256 a + b,
// and the byte is the mean of a and b, less 127. After a "U" it is a.
func reveal(text string) (string, error) {
	const digits = 4
	var password []byte
	for text != "" {
		rest, isFirst := strings.CutPrefix(text, "U")
		pair, err := strconv.ParseUint(rest[:min(len(rest), digits)], 36, 32)
		if err != nil || len(rest) < digits {
			return "", errors.New("what follows OBF: is not an obfuscated password")
		}
		revealed := (pair>>8+pair&0xff)/2 - 127
		if isFirst {
			revealed = pair >> 8
		}
		password, text = append(password, byte(revealed)), rest[digits:]
	}
	return string(password), nil
}

// Authenticate implements security.Authenticator.
func (r *Realm) Authenticate(given security.Credentials) (*security.Principal, error) {
	if r.digested[given.User] {
		sum := md5.Sum([]byte(given.Password))
		given.Password = hex.EncodeToString(sum[:])
	}
	return r.users.Authenticate(given)
}
