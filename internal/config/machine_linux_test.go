package config

import (
	"fmt"
	"testing"
	"testing/fstest"
)

func TestTheLowestCgroupLimitBoundsTheMemory(t *testing.T) {
	for _, c := range []struct {
		files files
		want  int64
	}{
		{files{}, 1000},
		{files{"proc/self/cgroup": "0::/\n", "sys/fs/cgroup/memory.max": "max\n"}, 1000},
		{files{"proc/self/cgroup": "0::/\n", "sys/fs/cgroup/memory.max": "300\n"}, 300},
		{files{"proc/self/cgroup": "0::/a/b\n", "sys/fs/cgroup/a/b/memory.max": "500\n", "sys/fs/cgroup/a/memory.max": "200\n"}, 200},
		{files{"proc/self/cgroup": "5:cpu:/x\n4:memory:/docker/x\n", "sys/fs/cgroup/memory/memory.limit_in_bytes": "400\n"}, 400},
		{files{"proc/self/cgroup": "4:memory:/\n", "sys/fs/cgroup/memory/memory.limit_in_bytes": "9223372036854771712\n"}, 1000},
	} {
		root := fstest.MapFS{}
		for name, contents := range c.files {
			root[name] = &fstest.MapFile{Data: []byte(contents)}
		}
		expectEqual(t, withinCgroups(root, 1000), c.want)
	}
}

func TestLimitsFollowTheMachine(t *testing.T) {
	memory, err := usableMemory()
	if err != nil {
		t.Fatal(err)
	}
	folder := t.TempDir()
	disk, err := diskBytes(folder)
	if err != nil {
		t.Fatal(err)
	}
	const xml = `<broker dataDirectory="%s" %s><systemUsage><systemUsage><memoryUsage><memoryUsage %s/></memoryUsage>
		<storeUsage><storeUsage percentLimit="20"/></storeUsage></systemUsage></systemUsage></broker>`
	for _, c := range []struct {
		broker, usage string
		want          int64
	}{
		{"", `percentOfJvmHeap="25"`, min((1<<30)/100*25, memory/100*40)},
		{"", `limit="1000000 gb"`, memory / 100 * 40},
		{`adjustUsageLimits="false"`, `limit="1000000 gb"`, 1000000 << 30},
	} {
		limits := accepted(t, loadXML(t, fmt.Sprintf(xml, folder, c.broker, c.usage))).Broker.Limits
		expectEqual(t, limits.MemoryBytes, c.want)
		expectEqual(t, limits.StoreBytes, disk/100*20)
	}
}
