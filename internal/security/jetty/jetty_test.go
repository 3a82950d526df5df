package jetty

import (
	"slices"
	"strings"
	"testing"

	"github.com/godwit-mq/godwit/internal/security"
)

func TestEachFormOfPasswordIsCheckedAndIsNotItselfThePassword(t *testing.T) {
	for stored, password := range map[string]string{
		"pass:word":                            "pass:word",
		"OBF:1v2j1uum1xtv1zej1zer1xtn1uvk1v1v": "password",
		"OBF:U12ndU0xj7":                       "é",
		"MD5:5F4DCC3B5AA765D61D8327DEB882CF99": "password",
	} {
		realm, problems := NewRealm(map[string]string{"jo": stored + " , admin,user "})
		user, err := realm.Authenticate(security.Credentials{User: "jo", Password: password})
		if err != nil || len(problems) > 0 || !slices.Equal(user.Groups, []string{"admin", "user"}) {
			t.Errorf("%s gives %v: %v, %v", stored, user, err, problems)
		}
		for _, wrong := range []string{"", stored, strings.ToLower(stored[4:]), "😀"} {
			if _, err := realm.Authenticate(security.Credentials{User: "jo", Password: wrong}); err == nil && wrong != password {
				t.Errorf("%s accepts %q", stored, wrong)
			}
		}
	}
}

func TestAnEntryThatCannotBeCheckedIsLeftOutWithAReason(t *testing.T) {
	entries := map[string]string{"a": "CRYPT:joRBGGzKzIJLo", "b": "MD5:12", "c": "OBF:1v2", "d": ", admin", "e": "OBF:", "f": "MD:SHA-1:00"}
	realm, problems := NewRealm(entries)
	for name := range entries {
		if _, err := realm.Authenticate(security.Credentials{User: name, Password: entries[name]}); err == nil || problems[name] == nil {
			t.Errorf("%s is used", entries[name])
		}
	}
}

func FuzzRealm(f *testing.F) {
	f.Add("OBF:U12ndU0xj71v2j, admin")
	f.Add("MD5:5f4dcc3b5aa765d61d8327deb882cf99,")
	f.Fuzz(func(t *testing.T, entry string) {
		realm, _ := NewRealm(map[string]string{"jo": entry})
		if _, err := realm.Authenticate(security.Credentials{User: "jo"}); err == nil && !strings.Contains(strings.ToLower(entry), "d41d8cd9") {
			t.Errorf("%q needs no password", entry)
		}
	})
}
