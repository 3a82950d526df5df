package access

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/godwit-mq/godwit/internal/admin"
	"github.com/godwit-mq/godwit/internal/security"
)

// CallbackPath is where an issuer sends a browser back to.
const CallbackPath = "/admin/callback"

// signOnSeconds is how long a user has to log in at the issuer.
const signOnSeconds = 600

const (
	errNoIssuer   refusal = "this broker has no single sign-on"
	errNotStarted refusal = "this sign-on was not started in this browser, or has taken too long; try again"
	errSignOn     refusal = "the sign-on has failed; the broker's log says why"
)

func (p *Policy) offersSingleSignOn() bool {
	return p.Issuer != nil && p.Issuer.Options().ClientID != ""
}

// OffersSingleSignOn reports whether there is an issuer that knows the console.
func (l *Logins) OffersSingleSignOn() bool { return l.policy.Load().offersSingleSignOn() }

func (p *Policy) client(r *http.Request) (*oauth2.Config, error) {
	if !p.offersSingleSignOn() {
		return nil, errNoIssuer
	}
	// The issuer sends a browser only to an address that is registered with it, so the request's own Host is safe to use.
	callback := url.URL{Scheme: "http", Host: r.Host, Path: CallbackPath}
	if isHTTPS(r) {
		callback.Scheme = "https"
	}
	return p.Issuer.OAuth2(r.Context(), cmp.Or(p.Issuer.Options().RedirectURL, callback.String()))
}

// StartSignOn returns where to send a browser, in OpenID Connect's code flow. FinishSignOn gives next back.
// All that the flow has to remember is in a cookie, so strangers who start one cost the broker nothing.
func (l *Logins) StartSignOn(w http.ResponseWriter, r *http.Request, next string) (string, error) {
	client, err := l.policy.Load().client(r)
	if err != nil {
		_, err = l.attempt(r, security.Credentials{}, func(security.Credentials) (admin.Caller, error) { return admin.Caller{}, err })
		return "", signOnError(err)
	}
	state, nonce, verifier := rand.Text(), rand.Text(), oauth2.GenerateVerifier()
	kept := url.Values{"state": {state}, "nonce": {nonce}, "verifier": {verifier}}
	const maxNextBytes = 1024 // A cookie may have 4 KiB, and escaping can treble it.
	if len(next) <= maxNextBytes {
		kept.Set("next", next)
	}
	setCookie(w, r, signOnCookie, kept.Encode(), signOnSeconds)
	return client.AuthCodeURL(state, oidc.Nonce(nonce), oauth2.S256ChallengeOption(verifier)), nil
}

// FinishSignOn takes the request with which a browser comes back from the issuer, and starts a session.
func (l *Logins) FinishSignOn(w http.ResponseWriter, r *http.Request) (next string, _ error) {
	kept, _ := url.ParseQuery(cookie(r, signOnCookie)) // A damaged one has no state.
	setCookie(w, r, signOnCookie, "", -1)
	policy, answer := l.policy.Load(), r.URL.Query()
	isOurs := kept.Get("state") != "" && kept.Get("state") == answer.Get("state")
	caller, err := l.attempt(r, security.Credentials{}, func(security.Credentials) (admin.Caller, error) {
		if !isOurs {
			return admin.Caller{}, errNotStarted
		}
		client, err := policy.client(r)
		if err != nil {
			return admin.Caller{}, err
		}
		return policy.redeem(r.Context(), client, answer, kept)
	})
	switch {
	case !isOurs:
		return "", errNotStarted
	case err != nil:
		return kept.Get("next"), signOnError(err)
	}
	l.begin(w, r, caller, proof{Principal: caller.Principal})
	return kept.Get("next"), nil
}

func signOnError(err error) error {
	if errors.Is(err, ErrLogin) {
		return errSignOn
	}
	return err
}

// redeem exchanges the issuer's code for an ID token, and returns whom that names.
func (p *Policy) redeem(ctx context.Context, client *oauth2.Config, answer, kept url.Values) (admin.Caller, error) {
	if answer.Has("error") {
		return admin.Caller{}, fmt.Errorf("the issuer has answered %.80q: %.200q", answer.Get("error"), answer.Get("error_description"))
	}
	tokens, err := client.Exchange(p.Issuer.Context(ctx), answer.Get("code"), oauth2.VerifierOption(kept.Get("verifier")))
	if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		return admin.Caller{}, fmt.Errorf("the issuer has refused the code with %d %.80q", refused.Response.StatusCode, refused.ErrorCode)
	} else if err != nil {
		return admin.Caller{}, fmt.Errorf("%w: %w", security.ErrUnavailable, err)
	}
	raw, _ := tokens.Extra("id_token").(string) // VerifyID refuses an empty one.
	user, err := p.Issuer.VerifyID(ctx, raw, kept.Get("nonce"))
	if granter, ok := p.Broker.(security.Granter); ok && err == nil {
		user, err = granter.Grant(user)
	}
	if err != nil {
		return admin.Caller{}, err
	}
	return p.callerOf(user), nil
}
