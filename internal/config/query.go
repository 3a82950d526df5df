package config

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
)

// secretOption finds a secret in NAME=VALUE, also where the value is a query of its own.
var secretOption = regexp.MustCompile(`(?i)(password|secret|token)\w*\s*=`)

var errFollowsSecret = errors.New("an unknown option follows a password, and may be a part of it; " +
	"write an & in a password as %26, or give the password as a property of its own")

// splitOptions returns a node for each NAME=VALUE, with the value as it is written.
func splitOptions(at *node, pairs, separator string) (options []*node) {
	followsSecret := false
	for pair := range strings.SplitSeq(pairs, separator) {
		if strings.TrimSpace(pair) == "" {
			continue
		}
		name, value, _ := strings.Cut(pair, "=")
		options = append(options, &node{
			name: strings.TrimSpace(name), file: at.file, line: at.line, text: value, literal: true, followsSecret: followsSecret,
		})
		followsSecret = followsSecret || secretOption.MatchString(pair)
	}
	return options
}

// queryOptions returns an element that holds the options of a URI.
func queryOptions(at *node, query string) (*node, error) {
	options := splitOptions(at, query, "&")
	for _, option := range options {
		value, err := url.QueryUnescape(strings.TrimSpace(option.text))
		switch {
		case err != nil && option.followsSecret:
			return nil, errors.New("an option after a password has a % that starts no escape; write it as %25, and an & in a password as %26")
		case err != nil:
			return nil, fmt.Errorf("the option %s has a %% that starts no escape; write it as %%25", option.name)
		}
		option.text = value
	}
	return &node{name: "the URI", file: at.file, line: at.line, members: options}, nil
}

// walkQuery applies rules to the options of a URI.
func (l *loader) walkQuery(at *node, query string, rules []rule) error {
	options, err := queryOptions(at, query)
	if err == nil {
		l.walk(options, scope{rules: rules})
	}
	return err
}
