// Command hooks is godwit with a company's own logins, rights and checks of messages. It has all of godwit's commands.
//
// Each team has a key in the environment, such as TEAM_KEY_billing, and owns the destinations that start with its name.
package main

import (
	"context"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"os"
	"regexp"
	"strings"

	"github.com/godwit-mq/godwit"
)

var hooks = godwit.Hooks{Login: login, Authorize: authorize, Send: send}

func main() { godwit.Main(hooks) }

// teamName keeps wildcards and commas out of the patterns that are made of a name.
var teamName = regexp.MustCompile(`^[a-z]+$`)

func login(_ context.Context, given godwit.Credentials) (godwit.User, error) {
	key := os.Getenv("TEAM_KEY_" + given.User)
	if key == "" || !teamName.MatchString(given.User) {
		return godwit.User{}, godwit.ErrUnknownUser
	}
	if subtle.ConstantTimeCompare([]byte(key), []byte(given.Password)) != 1 {
		return godwit.User{}, errors.New("the key is wrong")
	}
	return godwit.User{Name: given.User, Groups: []string{"teams"}}, nil
}

func authorize(_ context.Context, user godwit.User) ([]godwit.Grant, error) {
	// A Java client subscribes to these before it opens a session.
	grants := []godwit.Grant{{Destination: "topic://ActiveMQ.Advisory.TempQueue,ActiveMQ.Advisory.TempTopic", Read: true}}
	if teamName.MatchString(user.Name) {
		own := "queue://" + user.Name + ".>,topic://" + user.Name + ".>"
		grants = append(grants, godwit.Grant{Destination: own, Read: true, Write: true, Admin: true})
	}
	return grants, nil
}

func send(_ context.Context, s *godwit.Send) error {
	if text, _ := s.Body.(string); strings.HasSuffix(s.Destination, ".orders") && !json.Valid([]byte(text)) {
		return errors.New("an order must be a text in JSON")
	}
	s.Properties["team"] = s.User.Name
	return nil
}
