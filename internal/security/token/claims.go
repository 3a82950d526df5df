package token

import (
	"errors"
	"fmt"
	"strings"

	"github.com/coreos/go-oidc/v3/oidc"

	"github.com/godwit-mq/godwit/internal/security"
)

func (i *Issuer) principalOf(checked *oidc.IDToken) (*security.Principal, error) {
	var claims map[string]any
	if err := checked.Claims(&claims); err != nil {
		return nil, err
	}
	name, _ := find(claims, i.options.UserClaim).(string)
	if name == "" {
		return nil, fmt.Errorf("it has no text in the claim %s, which usernameClaim names", i.options.UserClaim)
	}
	// Some issuers let a user enter any address, and some write the flag as text.
	if verified := claims["email_verified"]; i.options.UserClaim == "email" && (verified == false || verified == "false") {
		return nil, errors.New("its email is not verified")
	}
	groups, err := groupsOf(claims, i.options.GroupsClaim)
	if err != nil {
		return nil, err
	}
	return &security.Principal{Name: name, Groups: groups, Issuer: i.options.URL, Expires: checked.Expiry}, nil
}

// find returns a claim, or nil. A dot leads into an object, unless it is part of a name, as it is in a URL.
func find(claims map[string]any, path string) any {
	if value, found := claims[path]; found {
		return value
	}
	for at, letter := range path {
		if inner, isObject := claims[path[:at]].(map[string]any); letter == '.' && isObject {
			return find(inner, path[at+1:])
		}
	}
	return nil
}

func groupsOf(claims map[string]any, path string) ([]string, error) {
	switch value := find(claims, path).(type) {
	case nil:
		return nil, nil
	case string:
		// Scopes are parted by spaces. Any other text is one name, or "Former Admins" would be among the "Admins".
		if path == "scope" || path == "scp" {
			return strings.Fields(value), nil
		}
		return []string{value}, nil
	case []any:
		var groups []string
		for _, item := range value {
			if group, isText := item.(string); isText {
				groups = append(groups, group)
			}
		}
		if len(groups) == len(value) {
			return groups, nil
		}
	}
	return nil, fmt.Errorf("the claim %s, which groupsClaim names, is neither a text nor a list of texts", path)
}
