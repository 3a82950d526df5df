package config

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"github.com/godwit-mq/godwit/internal/security/jasypt"
)

// encryptionVariable is where ActiveMQ's login modules find the password for ENC(...) values.
const encryptionVariable = "ACTIVEMQ_ENCRYPTION_PASSWORD"

// encryptor is a Jasypt key, whose password may come from a variable of the environment.
type encryptor struct {
	jasypt.Key
	variable string
}

func newEncryptor(variable string) *encryptor {
	return &encryptor{jasypt.Key{Algorithm: jasypt.DefaultAlgorithm, Iterations: jasypt.DefaultIterations}, variable}
}

// reveal decrypts a text if it is encrypted. A nil encryptor leaves every text as it is.
func (e *encryptor) reveal(text string) (string, error) {
	if e == nil || !jasypt.IsEncrypted(text) {
		return text, nil
	}
	key := e.Key
	if key.Password = cmp.Or(key.Password, os.Getenv(e.variable)); key.Password != "" {
		return key.Decrypt(text)
	} else if e.variable == "" {
		return "", errors.New("it is encrypted, and the encryptor has no password; set passwordEnvName")
	}
	return "", fmt.Errorf("it is encrypted, and %s is not set in the environment", e.variable)
}

func (e *encryptor) algorithmRule(names string) rule {
	return text(names, &e.Algorithm, "`PBEWithMD5AndDES`, `PBEWithMD5AndTripleDES`, `PBEWithSHA1AndDESede`, "+
		"or one such as `PBEWithSHA1AndRC2_40`, `PBEWithHmacSHA256AndAES_256` or `PBEWithSHA256And256BitAES-CBC-BC`.").
		then(func(*node) error { return jasypt.CheckAlgorithm(e.Algorithm) })
}

func (e *encryptor) variableRule() rule {
	return text("passwordEnvName", &e.variable, "The variable that holds the password.")
}

// rules are the settings that an encryptor and its configuration both have.
func (e *encryptor) rules() []rule {
	const mostIterations = 10_000_000
	const randomIV, noIV, randomSalt = "org.jasypt.iv.RandomIvGenerator", "org.jasypt.iv.NoIvGenerator", "org.jasypt.salt.RandomSaltGenerator"
	ivClass, saltClass, output := noIV, randomSalt, "base64"
	return []rule{
		e.algorithmRule("algorithm"),
		text("password", &e.Password, "The encryption password."),
		between("keyObtentionIterations", &e.Iterations, 1, mostIterations, "How often the password is hashed to make a key."),
		oneOf("ivGenerator",
			marker(randomIV, "Values hold an initialisation vector, as they always do with Java's own AES.", func() { e.RandomIV = true }),
			marker(noIV, "They hold none, as is the default.", func() { e.RandomIV = false })),
		choice("ivGeneratorClassName", &ivClass, []string{randomIV, noIV}, "The same, by the name of the class.").then(func(*node) error {
			e.RandomIV = ivClass == randomIV
			return nil
		}),
		oneOf("saltGenerator", group(randomSalt, "Each value holds its salt, as is the default.")),
		choice("saltGeneratorClassName", &saltClass, []string{randomSalt}, "The same, by the name of the class."),
		choice("stringOutputType", &output, []string{"base64", "hexadecimal"}, "How values are written.").then(func(*node) error {
			e.Hexadecimal = output == "hexadecimal"
			return nil
		}),
		ignored("provider providerName providerClassName", "it picks one of Java's implementations"),
		ignored("poolSize", "values are decrypted only as the file is read"),
	}
}

// jasyptConfigurerRules are the configurers that decrypt the values of placeholders.
func (l *loader) jasyptConfigurerRules() []rule {
	configurer := func(names, about string, environmentFirst bool) rule {
		return element(names, about, func(*node) scope {
			s := l.configurerScope(environmentFirst)
			s.rules = append(s.rules, group("constructor-arg", "", l.encryptorRule(), ignored("index type", "there is only one argument")))
			return s
		})
	}
	const prefix, plain, sources = "org.jasypt.spring", ".properties.EncryptablePropertyPlaceholderConfigurer ",
		".properties.EncryptablePropertySourcesPlaceholderConfigurer "
	return []rule{
		configurer(prefix+"4"+plain+prefix+"31"+plain+prefix+"3"+plain+prefix+"2"+plain+prefix+plain,
			"Names properties files whose values may be `ENC(...)`. They take precedence over the environment.", false),
		configurer(prefix+"4"+sources+prefix+"31"+sources, "The same, but the environment takes precedence.", true),
	}
}

func (l *loader) encryptorRule() rule {
	const classes, configs = "org.jasypt.encryption.pbe.", "org.jasypt.encryption.pbe.config."
	return element(classes+"StandardPBEStringEncryptor "+classes+"PooledPBEStringEncryptor", "Decrypts the values.", func(*node) scope {
		e := newEncryptor("")
		var property string
		names := configs + "EnvironmentStringPBEConfig " + configs + "EnvironmentPBEConfig " + configs + "SimpleStringPBEConfig " + configs + "SimplePBEConfig"
		config := group(names, "Its settings.", append(e.rules(), e.variableRule(),
			text("passwordSysPropertyName", &property, "The `-D` name that holds it.").then(func(*node) error {
				if e.Password = l.defines[property]; e.Password == "" {
					return fmt.Errorf("pass -D %s=PASSWORD", property)
				}
				return nil
			}))...)
		return scope{rules: append(e.rules(), oneOf("config", config)), finish: func() error {
			if l.encryptor != nil && *l.encryptor != *e {
				return errors.New("another encryptor has other settings; encrypt all values with one")
			}
			l.encryptor = e
			return nil
		}}
	})
}
