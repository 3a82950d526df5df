package config

import (
	"errors"

	"github.com/godwit-mq/godwit/internal/security/token"
)

func (l *loader) issuerScope(*node) scope {
	options := token.Options{UserClaim: token.DefaultUserClaim, GroupsClaim: token.DefaultGroupsClaim}
	var authorities string
	return scope{rules: []rule{
		text("issuer", &options.URL, "The issuer's URL, exactly as its tokens have it in `iss`."),
		commaList("audience", &options.Audiences, "The broker's names. A token must have one of them in `aud`."),
		text("usernameClaim", &options.UserClaim, "The claim that names the user. Choose one that users cannot change."),
		text("groupsClaim", &options.GroupsClaim, "The claim that lists its groups, or a path to it such as `realm_access.roles`."),
		commaList("algorithms", &options.Algorithms, "The signatures that are accepted. Without it: all of RS, PS and ES, and EdDSA."),
		text("caFile", &authorities, "The authorities of the issuer's certificate, in PEM, in place of the system's."),
		text("clientId", &options.ClientID, "The console's login at the issuer, with which it offers single sign-on."),
		text("clientSecret", &options.ClientSecret, likewise),
		commaList("scopes", &options.Scopes, "What the console asks for beside `openid`."),
		text("redirectUrl", &options.RedirectURL, "Where the issuer sends a browser back to, if the console is behind a proxy."),
	}, finish: func() (err error) {
		if options.ClientID == "" && (options.ClientSecret != "" || options.Scopes != nil || options.RedirectURL != "") {
			return errors.New("clientSecret, scopes and redirectUrl are for the console, which needs a clientId too")
		}
		if authorities != "" {
			keep := func(data []byte) error {
				options.Authorities = data
				return nil
			}
			if err := l.readStore("caFile", authorities, keep); err != nil {
				return err
			}
		}
		l.Options.Issuer, err = token.NewIssuer(options)
		return err
	}}
}

// acceptTokens puts the issuer, if there is one, before the other logins, once those are all known.
func (l *loader) acceptTokens() {
	if checks := &l.Options.Broker.Security; l.Options.Issuer != nil {
		checks.Authenticator = token.Logins{Issuer: l.Options.Issuer, Others: checks.Authenticator}
	}
}
