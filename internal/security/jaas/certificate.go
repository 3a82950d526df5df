package jaas

import (
	"cmp"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/godwit-mq/godwit/internal/security"
)

var errNoCertificate = errors.New("the client has shown no certificate")

// subjects finds users by the subjects of their certificates.
type subjects struct {
	byName   map[string]*security.Principal
	exact    map[string]*security.Principal
	patterns []subjectPattern
}

type subjectPattern struct {
	*regexp.Regexp
	principal *security.Principal
}

// Certificates returns the module for a file of name=subject or name=/pattern/, and a file of group=name,name.
func Certificates(users, groups map[string]string) (security.Authenticator, error) {
	s := subjects{byName: map[string]*security.Principal{}, exact: map[string]*security.Principal{}}
	for _, principal := range principals(users, groups) {
		subject := strings.TrimSpace(users[principal.Name])
		if subject == "" {
			continue
		}
		principal.Listed = true
		s.byName[principal.Name] = &principal
		if len(subject) > 2 && subject[0] == '/' && subject[len(subject)-1] == '/' {
			pattern, err := regexp.Compile(subject[1 : len(subject)-1])
			if err != nil {
				return nil, fmt.Errorf("the user %s: %w; use RE2 syntax", principal.Name, err)
			}
			pattern.Longest()
			s.patterns = append(s.patterns, subjectPattern{pattern, &principal})
		} else if other := s.exact[subject]; other != nil {
			return nil, fmt.Errorf("the users %s and %s have the same subject; keep one", other.Name, principal.Name)
		} else {
			s.exact[subject] = &principal
		}
	}
	return s, nil
}

func (s subjects) Authenticate(credentials security.Credentials) (*security.Principal, error) {
	if len(credentials.Certificates) == 0 {
		return nil, errNoCertificate
	}
	subject, err := subjectOf(credentials.Certificates[0])
	if err != nil {
		return nil, err
	}
	if principal := s.exact[subject]; principal != nil {
		return principal, nil
	}
	for _, pattern := range s.patterns {
		if slices.Equal(pattern.FindStringIndex(subject), []int{0, len(subject)}) {
			return pattern.principal, nil
		}
	}
	return nil, fmt.Errorf("no user has the subject %s", subject)
}

var keywords = map[string]string{
	"2.5.4.3": "CN", "2.5.4.4": "SURNAME", "2.5.4.5": "SERIALNUMBER", "2.5.4.6": "C", "2.5.4.7": "L", "2.5.4.8": "ST",
	"2.5.4.9": "STREET", "2.5.4.10": "O", "2.5.4.11": "OU", "2.5.4.12": "T", "2.5.4.42": "GIVENNAME", "2.5.4.43": "INITIALS",
	"2.5.4.44": "GENERATION", "2.5.4.46": "DNQ", "1.2.840.113549.1.9.1": "EMAILADDRESS",
	"0.9.2342.19200300.100.1.1": "UID", "0.9.2342.19200300.100.1.25": "DC",
}

// subjectOf writes a subject as keytool shows it, which is how ActiveMQ's files have it.
func subjectOf(certificate *x509.Certificate) (string, error) {
	var names pkix.RDNSequence
	if _, err := asn1.Unmarshal(certificate.RawSubject, &names); err != nil {
		return "", fmt.Errorf("the certificate's subject: %w", err)
	}
	var parts []string
	for _, name := range slices.Backward(names) {
		var attributes []string
		for _, attribute := range name {
			id := attribute.Type.String()
			attributes = append(attributes, cmp.Or(keywords[id], "OID."+id)+"="+quote(fmt.Sprint(attribute.Value)))
		}
		parts = append(parts, strings.Join(attributes, " + "))
	}
	return strings.Join(parts, ", "), nil
}

// quote keeps a value from passing for several attributes.
func quote(value string) string {
	if !strings.ContainsAny(value, ",+=\n<>#;\\\"") && !strings.Contains(" "+value+" ", "  ") || value == "" {
		return value
	}
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(value) + `"`
}
