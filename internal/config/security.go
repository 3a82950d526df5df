package config

// securityRules are the security settings of the broker element.
func (l *loader) securityRules() []rule {
	return []rule{
		refused("sslContext", "Godwit does not speak TLS; remove it, and end TLS at a proxy"),
		only("useAuthenticatedPrincipalForJMSXUserID", "false", "Godwit does not check logins"),
	}
}

// securityPluginRules are the plugins that check logins and rights.
func (l *loader) securityPluginRules() []rule {
	return []rule{
		refused("simpleAuthenticationPlugin jaasAuthenticationPlugin jaasCertificateAuthenticationPlugin "+
			"jaasDualAuthenticationPlugin authorizationPlugin",
			"Godwit does not check logins or rights; remove it only if every client that can reach the broker is trusted"),
	}
}
