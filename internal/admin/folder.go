package admin

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
)

// Folder is the size of the files in the data folder. Its parts add up to Bytes.
type Folder struct {
	Path  string `json:"path"`
	Bytes int64  `json:"bytes"`
	// Parts are the largest first.
	Parts []FolderPart `json:"parts"`
	// Partial is set if some files are left out, because they are behind a link, cannot be listed or are too many.
	Partial bool `json:"partial"`
}

// FolderPart is the files directly in one folder, or else a journal's reserve: the space that it keeps for a full disk.
type FolderPart struct {
	// Path is relative to the data folder.
	Path    string `json:"path"`
	Reserve bool   `json:"reserve"`
	Bytes   int64  `json:"bytes"`
}

func measureFolder(root string) *Folder {
	const mostFiles, reserveName = 100_000, "reserve"
	folder, sizes, files := &Folder{Path: root, Parts: []FolderPart{}}, map[FolderPart]int64{}, 0
	err := fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		files++
		if files > mostFiles {
			return errors.New("too many files")
		}
		var file fs.FileInfo
		if err == nil {
			file, err = entry.Info()
		}
		switch {
		case errors.Is(err, fs.ErrNotExist): // The store has just freed it.
		case err != nil, entry.Type() == fs.ModeSymlink:
			folder.Partial = true
		case entry.IsDir():
		case entry.Name() == reserveName:
			sizes[FolderPart{Path: name, Reserve: true}] += file.Size()
		default:
			sizes[FolderPart{Path: path.Dir(name)}] += file.Size()
		}
		return nil
	})
	folder.Partial = folder.Partial || err != nil
	for part, bytes := range sizes {
		part.Bytes = bytes
		folder.Parts = append(folder.Parts, part)
		folder.Bytes += bytes
	}
	slices.SortFunc(folder.Parts, func(x, y FolderPart) int { return cmp.Or(cmp.Compare(y.Bytes, x.Bytes), cmp.Compare(x.Path, y.Path)) })
	return folder
}
