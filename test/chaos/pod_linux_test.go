//go:build !race

package chaos

import (
	"crypto/tls"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// pod does the kubelet's work for one pod. Its root is read-only, and holds only the program, its volumes, /proc and resolv.conf.
// The node's folder lasts from one pod of a name to the next, and the persistent volume is within it.
type pod struct {
	*node
	name        string
	template    podTemplate
	environment []string
}

func (p *pod) container() container { return p.template.Spec.Containers[0] }

func (p *pod) start(c *cluster) {
	p.mountRoot(c)
	p.environment = nil
	var references []string
	for _, variable := range p.container().Env {
		value := strings.NewReplacer(references...).Replace(variable.Value)
		if variable.ValueFrom.Field.Path == "metadata.name" {
			value = p.name
		}
		if secret := variable.ValueFrom.Secret; secret.Name != "" {
			var found bool
			value, found = c.secrets[secret.Name][secret.Key]
			if !found && secret.Optional {
				continue
			} else if !found {
				p.t.Fatalf("there is no secret %v", secret)
			}
		}
		references = append(references, "$("+variable.Name+")", value)
		p.environment = append(p.environment, variable.Name+"="+value)
	}
	p.launch(p.exec(slices.Concat(p.container().Command, p.container().Args)...))
}

// exec returns a command that runs in the container, as the image's user and without capabilities.
func (p *pod) exec(arguments ...string) *exec.Cmd {
	c := p.command(append([]string{"unshare", "--map-user=65532", "--map-group=65532", "--root", p.path("root"), "--wd", "/var/lib/godwit"}, arguments...)...)
	c.Env = append([]string{"PATH=/usr/bin:" + os.Getenv("PATH")}, p.environment...)
	return c
}

func (p *pod) mountRoot(c *cluster) {
	root := p.path("root")
	mount := func(source, target, kind string, flags uintptr) {
		must(p.t, syscall.Mount(source, filepath.Join(root, target), kind, flags, ""))
	}
	bind := func(source, target string) {
		must(p.t, os.MkdirAll(filepath.Join(root, target), 0o700))
		mount(source, target, "", syscall.MS_BIND|syscall.MS_REC)
	}
	const readOnly = syscall.MS_REMOUNT | syscall.MS_BIND | syscall.MS_RDONLY
	must(p.t, os.MkdirAll(root, 0o700))
	mount("image", "/", "tmpfs", 0)
	writeFiles(p.t, filepath.Join(root, "etc"), map[string]string{
		"resolv.conf": "nameserver " + nameServer + "\nsearch messaging.svc.cluster.local svc.cluster.local cluster.local\noptions ndots:5\n",
	})
	bind(filepath.Dir(p.binary), "/usr/bin")
	bind("/proc", "/proc")
	for _, m := range p.container().Mounts {
		bind(p.volume(c, m.Name), m.Path)
		if m.ReadOnly {
			mount("", m.Path, "", readOnly)
		}
	}
	mount("", "/", "", readOnly)
}

// volume returns the folder of a volume. One that the template does not list is claimed, and starts as a new ext4 does.
func (p *pod) volume(c *cluster, name string) string {
	for _, volume := range p.template.Spec.Volumes {
		if volume.Name == name {
			return c.projection(volume.ConfigMap.Name + volume.Secret.Name)
		}
	}
	must(p.t, os.MkdirAll(p.path("claim/lost+found"), 0o700))
	return p.path("claim")
}

func (p *pod) unmountRoot() error { return syscall.Unmount(p.path("root"), syscall.MNT_DETACH) }

// The kubelet checks no certificate.
var kubelet = http.Client{Timeout: patience, Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}

func (p *pod) passes(check probe) bool {
	response, err := kubelet.Get(strings.ToLower(check.Get.Scheme) + "://" + p.address + ":" + p.container().port(check.Get.Port) + check.Get.Path)
	return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
}

func (p *pod) isReady() bool { return p.passes(p.container().Readiness) }

// isSelectedBy reports whether the pod has all the labels that a Service asks for.
func (p *pod) isSelectedBy(service manifest) bool {
	for label, value := range service.Spec.Selector {
		if p.template.Metadata.Labels[label] != value {
			return false
		}
	}
	return len(service.Spec.Selector) > 0
}
