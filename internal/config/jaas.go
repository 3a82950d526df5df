package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/godwit-mq/godwit/internal/security"
	"github.com/godwit-mq/godwit/internal/security/jaas"
	"github.com/godwit-mq/godwit/internal/security/jasypt"
)

const jaasPackage = "org.apache.activemq.jaas."

func (l *loader) jaasPluginRules() []rule {
	// An empty domain is a way of logging in that the plugin does not have.
	plugin := func(names, about, passwords, certificates string) rule {
		return element(names, about, func(at *node) scope {
			passwords, certificates := passwords, certificates
			const about = "The domain in login.config."
			rules := []rule{text("configuration", &passwords, about)}
			if passwords == "" {
				rules = []rule{text("configuration", &certificates, about)}
			} else if certificates != "" {
				rules = append(rules, text("sslConfiguration", &certificates, "The domain for clients that come over TLS."))
			}
			needsPasswords, needsCertificates := passwords != "", certificates != ""
			rules = append(rules, ignored("discoverLoginConfig", "login.config is beside activemq.xml, unless -D java.security.auth.login.config names it"))
			return scope{rules: rules, finish: func() error {
				var both jaas.ByTransport
				if needsPasswords {
					both.Passwords = l.readDomain(at, passwords)
				}
				if needsCertificates {
					both.Certificates = l.readDomain(at, certificates)
				}
				l.setAuthenticator(at, both)
				return nil
			}}
		}).repeated()
	}
	return []rule{
		plugin("jaasAuthenticationPlugin", "Checks names and passwords with the modules of [login.config](#loginconfig).", "activemq-domain", ""),
		plugin("jaasCertificateAuthenticationPlugin", "Checks clients' certificates in the same way.", "", "activemq-domain"),
		plugin("jaasDualAuthenticationPlugin", "Checks certificates on TLS connectors, and passwords on the others.",
			"activemq-domain", "activemq-ssl-domain"),
	}
}

func (l *loader) loginConfig() string {
	// Java reads a leading "=" as "only this file", which is always so here.
	given := strings.TrimPrefix(strings.TrimPrefix(l.defines["java.security.auth.login.config"], "="), "file:")
	return filepath.Clean(cmp.Or(given, filepath.Join(l.defines["activemq.conf"], "login.config")))
}

// readDomain returns the modules of one domain of login.config. The other domains may be for other programs.
func (l *loader) readDomain(plugin *node, name string) (chain jaas.Chain) {
	path := l.loginConfig()
	data, err := l.readFile(path)
	if err != nil {
		l.refuse(plugin, fmt.Errorf("%w; put it there, or pass -D java.security.auth.login.config=FILE", err))
		return nil
	}
	domains, err := jaas.Parse(data)
	if err != nil {
		at := &node{name: "syntax", file: path}
		if syntax, ok := errors.AsType[*jaas.SyntaxError](err); ok {
			at.line = syntax.Line
		}
		l.refuse(at, err)
		return nil
	}
	domain, found := domains[name]
	if !found {
		domain = domains["other"]
	}
	if domain.Modules == nil {
		l.refuse(plugin, fmt.Errorf("%s has no login module in a domain named %q; its domains are %q", path, name, slices.Sorted(maps.Keys(domains))))
	}
	for _, declared := range domain.Modules {
		rules := l.loginModuleRules(func(module security.Authenticator) {
			chain = append(chain, jaas.Module{Authenticator: module, Flag: declared.Flag})
		})
		at := &node{name: declared.Class, file: path, line: declared.Line}
		i := find(rules, at.name)
		if i < 0 {
			l.refuse(at, errors.New("this login module cannot run in Godwit; use PropertiesLoginModule, GuestLoginModule, "+
				"LDAPLoginModule or TextFileCertificateLoginModule, of org.apache.activemq.jaas"))
			continue
		}
		for _, option := range declared.Options {
			member := &node{name: option.Name, file: path, line: option.Line, literal: true}
			member.text, err = l.expandWithin(option.Value, 0)
			l.refuse(member, err)
			at.members = append(at.members, member)
		}
		l.apply(at, rules[i])
	}
	return chain
}

// loginModuleRules are the login modules, whose options are read as if they were attributes.
func (l *loader) loginModuleRules(add func(security.Authenticator)) []rule {
	module := func(class, about string, open func() scope) rule {
		return element(jaasPackage+class, about, func(*node) scope {
			s := open()
			s.rules = append(s.rules, ignored("debug", "the log always says why a login was refused"))
			return s
		})
	}
	return []rule{
		module("PropertiesLoginModule", "Checks passwords against a file.", func() scope {
			return l.userFilesScope("properties", "A file of `name=password` or `name=hash`.", jaas.Passwords, add)
		}),
		module("TextFileCertificateLoginModule", "Finds the subject of a client's certificate in a file.", func() scope {
			return l.userFilesScope("textfiledn", "A file of `name=subject` or `name=/pattern/`.", jaas.Certificates, add)
		}),
		module("GuestLoginModule", "Admits anybody as a guest.", func() scope {
			guest := jaas.Guest{User: "guest", Group: "guests"}
			return scope{rules: []rule{
				text(jaasPackage+"guest.user", &guest.User, "The guest's name and group."),
				text(jaasPackage+"guest.group", &guest.Group, likewise),
				flag("credentialsInvalidate", &guest.OnlyWithoutPassword, "Leaves a client that gives a password to the other modules."),
			}, finish: always(func() { add(guest) })}
		}),
		module("LDAPLoginModule", "Checks passwords against LDAP.", func() scope { return l.ldapLoginScope(nil, add) }),
		module("EncryptableLDAPLoginModule", "The same, with an `ENC(...)` value as `connectionPassword`.", func() scope {
			e := newEncryptor(encryptionVariable)
			s := l.ldapLoginScope(e, add)
			s.rules = append(s.rules, e.algorithmRule("encryptionAlgorithm"), e.variableRule(),
				text("encryptionPassword", &e.Password, "The password that decrypts it, in place of that variable."))
			return s
		}),
	}
}

// userFiles are the two files of a login module.
type userFiles struct {
	paths   [2]string
	decrypt bool
	*encryptor
	build func(users, groups map[string]string) (security.Authenticator, error)
}

func (l *loader) userFilesScope(kind, about string, build func(users, groups map[string]string) (security.Authenticator, error),
	add func(security.Authenticator),
) scope {
	f := userFiles{paths: [2]string{"user", "group"}, encryptor: newEncryptor(encryptionVariable), build: build}
	var base string
	var reload bool
	return scope{rules: []rule{
		text(jaasPackage+kind+".user", &f.paths[0], about),
		text(jaasPackage+kind+".group", &f.paths[1], "A file of `group=name,name`."),
		folder("baseDir", &base, "Where the two are, if not beside login.config."),
		flag("reload", &reload, "Looks whether they have changed, at each login and each second."),
		flag("decrypt", &f.decrypt, "Decrypts their `ENC(...)` values with the password in `"+encryptionVariable+"`."),
		f.algorithmRule("algorithm"),
	}, finish: func() error {
		for i, path := range f.paths {
			if !filepath.IsAbs(path) {
				f.paths[i] = filepath.Join(cmp.Or(base, filepath.Dir(l.loginConfig())), path)
			}
		}
		module, err := f.read(l)
		if reload {
			reloading := &jaas.Reloading{Module: module, Files: f.paths[:], Load: func() (security.Authenticator, error) { return f.read(newLoader()) }}
			checks := &l.Options.Broker.Security
			module, checks.Watched = reloading, append(checks.Watched, reloading)
		}
		add(module)
		return err
	}}
}

func (f *userFiles) read(l *loader) (security.Authenticator, error) {
	var contents [2]map[string]string
	for i, path := range f.paths {
		read, err := l.readProperties(path, false)
		if err != nil {
			return nil, err
		}
		for _, name := range slices.Sorted(maps.Keys(read)) {
			if !f.decrypt && jasypt.IsEncrypted(read[name]) {
				return nil, fmt.Errorf("%s: the value of %s is encrypted; add decrypt=true", path, name)
			}
			if read[name], err = f.reveal(read[name]); err != nil {
				return nil, fmt.Errorf("%s: the value of %s: %w", path, name, err)
			}
		}
		contents[i] = read
	}
	module, err := f.build(contents[0], contents[1])
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.paths[0], err)
	}
	return module, nil
}
