package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/magiconair/properties"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/godwit-mq/godwit/internal/security/jasypt"
)

// placeholders are the sources of ${name}.
type placeholders struct {
	source Source
	// defines come from the command line, and properties from the configuration's files.
	defines, properties map[string]string
	// environmentFirst puts the environment before the properties, and noEnvironment leaves it out.
	environmentFirst, noEnvironment bool
	// trimValues takes the spaces from both ends of each value.
	trimValues bool
	// missing is a properties file that should exist but does not. It might have set any placeholder.
	missing string
	// encryptor, unless it is nil, decrypts the values that are ENC(...).
	encryptor *encryptor
}

// define sets the placeholders of the command line, and those that ActiveMQ's start script sets.
func (p *placeholders) define(source Source) (err error) {
	p.source, p.properties = source, map[string]string{}
	if p.defines, err = source.systemProperties(); err != nil {
		return err
	}
	usualData := p.defines["activemq.data"]
	maps.Copy(p.defines, source.Defines)
	p.defines["activemq.data"], err = filepath.Abs(cmp.Or(source.Data, p.defines["activemq.data"], usualData))
	return err
}

func (p *placeholders) lookUp(name string) (string, bool) {
	if value, found := p.defines[name]; found {
		return value, true
	}
	property, isProperty := p.properties[name]
	if variable, found := os.LookupEnv(name); found && !p.noEnvironment && (p.environmentFirst || !isProperty) {
		return variable, true
	}
	return property, isProperty
}

// expandWithin replaces each ${name} and ${name:default} in a text. Names, defaults and values may hold further ones.
func (l *loader) expandWithin(text string, depth int) (string, error) {
	var expanded strings.Builder
	for {
		before, inside, after, found := cutBraces(text, "${")
		if expanded.WriteString(before); !found {
			return expanded.String(), nil
		}
		if depth == maxDepth {
			return "", fmt.Errorf("placeholders are nested more than %d deep", maxDepth)
		}
		value, err := l.placeholder(inside, depth+1)
		if err == nil {
			err = l.spend(len(inside) + len(value) + 1)
		}
		if err != nil {
			return "", err
		}
		expanded.WriteString(value)
		text = after
	}
}

// placeholder returns the value of what stands between the braces.
func (l *loader) placeholder(inside string, depth int) (string, error) {
	name, fallback, hasFallback := cutOutsideBraces(inside, ':')
	name, err := l.expandWithin(name, depth)
	if err != nil {
		return "", err
	}
	value, found := l.lookUp(name)
	if credential, isSet := l.source.connectionCredential(name, value); isSet {
		return credential, nil
	}
	switch {
	case found && l.encryptor != nil && jasypt.IsEncrypted(value):
		if value, err = l.encryptor.reveal(value); err != nil {
			return "", fmt.Errorf("the value of ${%s}: %w", name, err)
		}
		return value, nil
	case found:
		// The value may be a password that only looks like a placeholder, so no part of it is quoted.
		if value, err = l.expandWithin(value, depth); err != nil {
			return "", cmp.Or(l.spend(0), fmt.Errorf("the value of ${%s} holds a placeholder that is not set, or that leads back to it", name))
		}
		return value, nil
	case l.missing != "":
		return "", fmt.Errorf("${%s} is not set, and %s does not exist; restore that file, or pass -D %[1]s=VALUE", name, l.missing)
	case hasFallback:
		return l.expandWithin(fallback, depth)
	}
	return "", fmt.Errorf("${%s} is not set; pass -D %[1]s=VALUE, or set it in a properties file or the environment", name)
}

// cutBraces splits a text around its first placeholder or expression. One that is never closed is plain text.
func cutBraces(text, opening string) (before, inside, after string, found bool) {
	if before, rest, opened := strings.Cut(text, opening); opened {
		if inside, after, closed := cutOutsideBraces(rest, '}'); closed {
			return before, inside, after, true
		}
	}
	return text, "", "", false
}

func cutOutsideBraces(text string, separator byte) (before, after string, found bool) {
	depth := 0
	for i := range len(text) {
		switch {
		case text[i] == separator && depth == 0:
			return text[:i], text[i+1:], true
		case text[i] == '{':
			depth++
		case text[i] == '}':
			depth--
		}
	}
	return text, "", false
}

// readProperties reads a Java properties file, which is in Latin-1 unless isUTF8 or a byte order mark says otherwise.
func (l *loader) readProperties(path string, isUTF8 bool) (map[string]string, error) {
	data, err := l.readFile(path)
	if err != nil {
		return nil, err
	}
	read, err := parseProperties(data, isUTF8)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return read, nil
}

func parseProperties(data []byte, isUTF8 bool) (map[string]string, error) {
	usual := charmap.ISO8859_1.NewDecoder()
	if isUTF8 {
		usual = encoding.Nop.NewDecoder()
	}
	decoded, _, err := transform.Bytes(unicode.BOMOverride(usual), data)
	if err != nil {
		return nil, err
	}
	reader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	read, err := reader.LoadBytes([]byte(joinSurrogates(joinLines(string(decoded)))))
	if err != nil {
		return nil, err
	}
	return read.Map(), nil
}

// configurer is one of Spring's beans that name the sources of placeholders.
type configurer struct {
	locations               []*node
	inline                  map[string]string
	encoding                string
	optional, localOverride bool
}

// configurerRules are the top-level elements that are read before all others.
func (l *loader) configurerRules() []rule {
	return append([]rule{
		element("org.springframework.beans.factory.config.PropertyPlaceholderConfigurer",
			"Names properties files for placeholders. They take precedence over the environment.",
			func(*node) scope { return l.configurerScope(false) }),
		element("org.springframework.context.support.PropertySourcesPlaceholderConfigurer property-placeholder",
			"The same, but the environment takes precedence.", func(*node) scope { return l.configurerScope(true) }),
	}, l.jasyptConfigurerRules()...)
}

func (l *loader) configurerScope(environmentFirst bool) scope {
	const prefix = "SYSTEM_PROPERTIES_MODE_"
	modes := []string{"NEVER", "FALLBACK", "OVERRIDE"}
	c := configurer{inline: map[string]string{}, encoding: "ISO-8859-1"}
	var locations, mode string
	var number int
	var trim bool
	return scope{rules: []rule{
		text("locations location", &locations, "Properties files. A later one overrides an earlier one.").repeated().
			then(func(at *node) error {
				for location := range strings.SplitSeq(locations, ",") {
					c.locations = append(c.locations, &node{name: at.name, file: at.file, line: at.line, text: location})
				}
				return nil
			}),
		oneOf("properties", append(c.inlineRules(), c.propertiesBeanRule())...),
		oneOf("environment", group("org.springframework.core.env.StandardEnvironment", "The process's environment, as is the default.")),
		choice("fileEncoding file-encoding", &c.encoding, []string{"ISO-8859-1", "UTF-8"}, "The encoding of the files."),
		flag("ignoreResourceNotFound ignore-resource-not-found", &c.optional, "Lets placeholders take their defaults when a file is missing."),
		flag("localOverride local-override", &c.localOverride, "Puts `properties` before the files, and both before the environment."),
		choice("systemPropertiesModeName", &mode, []string{prefix + modes[0], prefix + modes[1], prefix + modes[2]},
			"Whether the environment is left out, comes last or comes first."),
		choice("system-properties-mode", &mode, append(slices.Clip(modes), "ENVIRONMENT"), likewise),
		between("systemPropertiesMode", &number, 0, 2, likewise).withDefault("").then(func(*node) error {
			mode = modes[number]
			return nil
		}),
		flag("trimValues trim-values", &trim, "Takes the spaces from both ends of each setting."),
		inverse("searchSystemEnvironment", &l.noEnvironment, "Whether placeholders may come from the environment."),
		ignored("ignoreUnresolvablePlaceholders ignore-unresolvable order", "all sources are searched together, and a placeholder that none sets is refused"),
	}, finish: always(func() {
		mode = strings.TrimPrefix(mode, prefix)
		l.environmentFirst = l.environmentFirst || mode == "OVERRIDE" || environmentFirst && !c.localOverride && mode != "FALLBACK"
		l.noEnvironment = l.noEnvironment || mode == "NEVER"
		l.trimValues = l.trimValues || trim
		l.addProperties(c)
	})}
}

func (c *configurer) inlineRules() []rule {
	return []rule{
		ignored("org.fusesource.mq.fabric.ConfigurationProperties io.fabric8.mq.fabric.ConfigurationProperties",
			"there is no Fabric profile to read; pass its properties with -D"),
		listOf("props", c.propRule()),
		value("value", &c.inline, "text", func(text string) (map[string]string, error) { return parseProperties([]byte(text), true) },
			"The lines of a properties file.").withDefault(""),
	}
}

func (c *configurer) propRule() rule {
	return element("prop", "A property, as `<prop key=\"name\">value</prop>`.", func(at *node) scope {
		c.inline[at.take("key")], at.text = at.text, ""
		return scope{}
	})
}

// propertiesBeanRule is for <util:properties>, whose file the configurer's own files override.
func (c *configurer) propertiesBeanRule() rule {
	var location string
	return group("properties", "A `<util:properties>` bean.", c.propRule().repeated(),
		text("location", &location, "A properties file.").then(func(at *node) error {
			c.locations = slices.Insert(c.locations, 0, &node{name: at.name, file: at.file, line: at.line, text: location})
			return nil
		}))
}

// addProperties reads a configurer's files. As in Spring, the first configurer to set a name wins.
func (l *loader) addProperties(c configurer) {
	merged := maps.Clone(c.inline)
	for _, location := range c.locations {
		var read map[string]string
		path, err := l.locate(location.text, l.defines["activemq.conf"])
		if err == nil {
			read, err = l.readProperties(path, c.encoding == "UTF-8")
		}
		if maps.Copy(merged, read); !errors.Is(err, fs.ErrNotExist) {
			l.refuse(location, err)
			continue
		}
		if l.ignore(location, path+" does not exist, so it sets no placeholder"); !c.optional {
			l.missing = path
		}
	}
	if c.localOverride {
		maps.Copy(merged, c.inline)
	}
	maps.Copy(merged, l.properties)
	l.properties = merged
}
