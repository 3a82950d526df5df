//go:build !race

package chaos

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

const (
	chart = "../../packaging/helm/godwit"
	// required are the values that have no default.
	required = "image=godwit:1,secretName=godwit-secrets"
)

// manifest has the fields of Kubernetes' objects that decide how a pod runs and is found.
type manifest struct {
	Kind     string
	Metadata metadata
	Data     map[string]string
	Spec     struct {
		Replicas            int
		ServiceName         string `yaml:"serviceName"`
		PodManagementPolicy string `yaml:"podManagementPolicy"`
		Template            podTemplate

		ClusterIP                string `yaml:"clusterIP"`
		PublishNotReadyAddresses bool   `yaml:"publishNotReadyAddresses"`
		Selector                 map[string]any
		Ports                    []struct {
			Name       string
			TargetPort string `yaml:"targetPort"`
		}
	}
}

type metadata struct {
	Name                string
	Labels, Annotations map[string]string
}

type podTemplate struct {
	Metadata metadata
	Spec     struct {
		Containers []container
		Volumes    []struct {
			Name      string
			ConfigMap struct{ Name string } `yaml:"configMap"`
			Secret    struct {
				Name string `yaml:"secretName"`
			}
		}
	}
}

type container struct {
	Image         string
	Command, Args []string
	Env           []struct {
		Name, Value string
		ValueFrom   struct {
			Field struct {
				Path string `yaml:"fieldPath"`
			} `yaml:"fieldRef"`
			Secret struct {
				Name, Key string
				Optional  bool
			} `yaml:"secretKeyRef"`
		} `yaml:"valueFrom"`
	}
	Ports []struct {
		Name   string
		Number string `yaml:"containerPort"`
	}
	Startup   probe `yaml:"startupProbe"`
	Liveness  probe `yaml:"livenessProbe"`
	Readiness probe `yaml:"readinessProbe"`
	Mounts    []struct {
		Name     string
		Path     string `yaml:"mountPath"`
		ReadOnly bool   `yaml:"readOnly"`
	} `yaml:"volumeMounts"`
}

type probe struct {
	Get struct{ Path, Port, Scheme string } `yaml:"httpGet"`
}

func (c container) port(name string) string {
	for _, port := range c.Ports {
		if port.Name == name {
			return port.Number
		}
	}
	return "unnamed"
}

func needHelm(t *testing.T) {
	if _, err := exec.LookPath("helm"); err != nil {
		t.Skip("this test needs helm")
	}
	// The go command keeps a test's result until a folder that the test has read changes.
	must(t, filepath.WalkDir(chart, func(_ string, _ fs.DirEntry, err error) error { return err }))
}

// helmTemplate asks no cluster.
func helmTemplate(t *testing.T, name, values string) *exec.Cmd {
	return command(t, "helm", "template", name, chart, "--kubeconfig", os.DevNull, "--namespace", "messaging", "--set", values)
}

// render returns a release's objects by kind and name, as in "Service/godwit".
func render(t *testing.T, name, values string) map[string]manifest {
	helm := helmTemplate(t, name, required+","+values)
	helm.Stderr = t.Output()
	output, err := helm.Output()
	must(t, err)
	objects := map[string]manifest{}
	for decoder := yaml.NewDecoder(bytes.NewReader(output)); ; {
		var m manifest
		err := decoder.Decode(&m)
		if errors.Is(err, io.EOF) {
			return objects
		}
		must(t, err)
		objects[m.Kind+"/"+m.Metadata.Name] = m
	}
}

func TestTheChartRefusesValuesThatWouldNotWork(t *testing.T) {
	needHelm(t)
	for values, want := range map[string]string{
		"image=godwit:1":                         "secretName",
		required + ",replicas=2":                 "replicas",
		required + ",replicaCount=5":             "replicaCount",
		required + ",connectors.stomp.port=8161": "stomp",
	} {
		output, err := helmTemplate(t, "godwit", values).CombinedOutput()
		if err == nil || !strings.Contains(string(output), want) {
			t.Errorf("%s: got %v, and no objection to %s:\n%s", values, err, want, output)
		}
	}
}
