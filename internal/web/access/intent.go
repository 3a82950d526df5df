package access

import (
	"net"
	"net/http"
	"net/url"
	"strings"
)

// IsIntended reports whether the user chose to make the request. A browser adds a login that it remembers to whatever any
// page makes it fetch, so it has to show that the page is ours. A tool passes unless it names another site.
func IsIntended(r *http.Request) bool {
	if site := r.Header.Get("Sec-Fetch-Site"); site != "" {
		// "none" is not enough: it is also a link in a mail, and any redirect from an address that the user typed.
		return site == "same-origin"
	}
	// Over plain HTTP, Sec-Fetch-Site is sent only to localhost, and a page can have the next two left out of a GET.
	page := r.Header.Get("Origin")
	if page == "" {
		page = r.Header.Get("Referer")
	}
	from, err := url.Parse(page)
	switch {
	case err == nil && from.Host != "" && strings.EqualFold(from.Host, r.Host):
		return r.TLS == nil || from.Scheme == "https" || !IsBrowser(r)
	case IsBrowser(r) || page == "null":
		return false
	case !strings.Contains(page, "://"):
		return true
	}
	// Scripts satisfy Jolokia with "Origin: http://localhost", or with the broker's name alone.
	own := url.URL{Host: r.Host}
	return err == nil && (from.Port() == "" || from.Port() == own.Port()) &&
		(isLoopback(from.Hostname()) || strings.EqualFold(from.Hostname(), own.Hostname()))
}

func isLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

// IsBrowser goes by headers that a page cannot change in a request to another site without that site's consent.
func IsBrowser(r *http.Request) bool {
	agent := r.UserAgent()
	return r.Header.Get("Sec-Fetch-Site") != "" || strings.HasPrefix(agent, "Mozilla/") && !strings.Contains(agent, "PowerShell/")
}
