package discovery

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"
	"unicode"

	textencoding "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxListBytes   = 1 << 20
	maxRedirects   = 10
	requestTimeout = 10 * time.Second
)

// IsHTTP reports whether a URL starts with http:// or https://.
func IsHTTP(url string) bool {
	return strings.HasPrefix(url, "http://") || strings.HasPrefix(url, "https://")
}

// ReadList returns the URLs in a file, or at an http:// or https:// URL. Commas or white space separate them.
func ReadList(ctx context.Context, source string) ([]string, error) {
	if IsHTTP(source) {
		return request(ctx, http.MethodGet, source, nil)
	}
	file, err := os.Open(source)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return parseList(file)
}

// request returns the URLs in the answer.
func request(ctx context.Context, method, url string, header http.Header) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	asked, err := http.NewRequestWithContext(ctx, method, url, nil)
	if err != nil {
		return nil, err
	}
	asked.Close = true
	if header != nil {
		asked.Header = header
	}
	answer, err := (&http.Client{CheckRedirect: checkRedirect}).Do(asked)
	if err != nil {
		return nil, err
	}
	defer func() { _ = answer.Body.Close() }()
	if answer.StatusCode >= http.StatusMultipleChoices {
		return nil, fmt.Errorf("%s answers with the status %d", asked.URL.Redacted(), answer.StatusCode)
	}
	return parseList(answer.Body)
}

// checkRedirect keeps to TLS, as whoever could change the list would get a bridge's password.
func checkRedirect(next *http.Request, earlier []*http.Request) error {
	switch {
	case len(earlier) > maxRedirects:
		return fmt.Errorf("there are more than %d redirects", maxRedirects)
	case earlier[len(earlier)-1].URL.Scheme == "https" && next.URL.Scheme != "https":
		return errors.New("a redirect from https:// to http:// is not followed")
	}
	return nil
}

func parseList(list io.Reader) ([]string, error) {
	decoded := transform.NewReader(list, textencoding.BOMOverride(transform.Nop))
	text, err := io.ReadAll(io.LimitReader(decoded, maxListBytes+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxListBytes {
		return nil, fmt.Errorf("the list has more than %d bytes", maxListBytes)
	}
	return strings.FieldsFunc(string(text), func(c rune) bool { return c == ',' || unicode.IsSpace(c) }), nil
}
