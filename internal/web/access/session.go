package access

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/godwit-mq/godwit/internal/admin"
	"github.com/godwit-mq/godwit/internal/security"
)

// A session ends after idleLimit without a request, and ageLimit after it began. A user's further one ends its stalest.
const (
	idleLimit       = 30 * time.Minute
	ageLimit        = 12 * time.Hour
	sessionsPerUser = 32
)

// proof is what a session was begun with: Credentials, or else the Principal of an issuer's ID token.
type proof struct {
	security.Credentials
	Principal *security.Principal
}

type session struct {
	account admin.Account
	name    string
	// proof has no password. That is in sealed, under a key that only the browser's cookie gives.
	proof       proof
	sealed      []byte
	begun, used time.Time
}

func (s *session) hasExpired() bool {
	return time.Since(s.used) >= idleLimit || time.Since(s.begun) >= ageLimit
}

// sessions are known by the digests of their secrets, so nothing in the process's memory is enough to take one over.
type sessions struct {
	mu  sync.Mutex // guards all, and the time of each one's use
	all map[digest]*session
}

type digest [sha256.Size]byte

func derive(purpose, secret string) digest { return sha256.Sum256([]byte(purpose + ":" + secret)) }

func sealOf(secret string) cipher.AEAD {
	key := derive("seal", secret)
	// Neither fails with a key of this size.
	block, _ := aes.NewCipher(key[:])
	seal, _ := cipher.NewGCMWithRandomNonce(block)
	return seal
}

// add returns the new session's secret.
func (s *sessions) add(caller admin.Caller, shown proof) string {
	secret, now := rand.Text(), time.Now()
	added := &session{account: caller.Account(), name: caller.Name, proof: shown, begun: now, used: now}
	added.sealed = sealOf(secret).Seal(nil, nil, []byte(shown.Password), nil)
	added.proof.Password = ""

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.all == nil {
		s.all = map[digest]*session{}
	}
	maps.DeleteFunc(s.all, func(_ digest, other *session) bool { return other.hasExpired() })
	s.makeRoom(added.account)
	s.all[derive("id", secret)] = added
	return secret
}

func (s *sessions) makeRoom(account admin.Account) {
	var stalest digest
	count := 0
	for id, other := range s.all {
		if other.account != account {
			continue
		}
		if count == 0 || other.used.Before(s.all[stalest].used) {
			stalest = id
		}
		count++
	}
	if count >= sessionsPerUser {
		delete(s.all, stalest)
	}
}

// use returns the proof of a session that has not expired.
func (s *sessions) use(secret string) (_ proof, found bool) {
	if secret == "" {
		return proof{}, false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	used := s.all[derive("id", secret)]
	if used == nil || used.hasExpired() {
		return proof{}, false
	}
	used.used = time.Now()
	password, err := sealOf(secret).Open(nil, nil, used.sealed, nil)
	shown := used.proof
	shown.Password = string(password)
	return shown, err == nil
}

// remove returns whose session it was.
func (s *sessions) remove(secret string) (name string, found bool) {
	id := derive("id", secret)
	s.mu.Lock()
	defer s.mu.Unlock()
	removed, found := s.all[id]
	if !found {
		return "", false
	}
	delete(s.all, id)
	return removed.name, true
}

const sessionCookie, signOnCookie = "godwit-session", "godwit-sign-on"

// cookieName has the port in it, since browsers share cookies between the ports of a host, and that may have several brokers.
func cookieName(r *http.Request, kind string) string {
	return strings.TrimSuffix(kind+"-"+(&url.URL{Host: r.Host}).Port(), "-")
}

func cookie(r *http.Request, kind string) string {
	found, err := r.Cookie(cookieName(r, kind))
	if err != nil {
		return ""
	}
	return found.Value
}

// setCookie names no path, so a browser keeps the cookie to the console's folder, wherever a proxy has put that.
func setCookie(w http.ResponseWriter, r *http.Request, kind, value string, maxAgeSeconds int) {
	http.SetCookie(w, &http.Cookie{
		Name: cookieName(r, kind), Value: value, MaxAge: maxAgeSeconds, HttpOnly: true, Secure: isHTTPS(r), SameSite: http.SameSiteLaxMode,
	})
}

// isHTTPS believes anybody who says so, as that only makes its own cookies stricter.
func isHTTPS(r *http.Request) bool {
	return r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https" || strings.HasPrefix(r.Header.Get("Origin"), "https://")
}

// HasSession reports whether a browser has logged in earlier, whether or not that still counts.
func HasSession(r *http.Request) bool { return cookie(r, sessionCookie) != "" }
