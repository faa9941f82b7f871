package mirror

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var (
	credentialNames = []string{".netrc", ".ssh", ".aws", ".gnupg", ".git-credentials", ".pgpass", ".kube", ".pypirc"}
	// dataExtensions tell a list such as id_map.csv from a key such as id_cluster.example.org.
	dataExtensions = strings.Fields(".txt .csv .tsv .json .yaml .yml .xml .dat .log .out .py .sh .r .c .cpp .h .npy .npz .pkl .pt .h5 .nc .parquet .png .jpg")
	bearerToken    = regexp.MustCompile(`^bt_u[0-9]+(-|$)`)
)

func isCredentialName(base string, isFolder bool) bool {
	switch {
	case strings.HasPrefix(base, ".env") || slices.Contains(credentialNames, base):
		return true
	case isFolder:
		return false
	}
	return strings.HasSuffix(base, ".pem") || strings.HasPrefix(base, "x509up") || bearerToken.MatchString(base) ||
		strings.HasPrefix(base, "id_") && !slices.Contains(dataExtensions, strings.ToLower(filepath.Ext(base)))
}

// isPrivateKey finds the keys that their names do not give away.
func (r rules) isPrivateKey(name string, s stamp) bool {
	const largestKey = 16 << 10
	if extension := filepath.Ext(name); r.listed || s.Kind != kindFile || s.Size > largestKey || extension != "" && extension != ".key" {
		return false
	}
	file, err := os.Open(filepath.Join(r.root, name))
	if err != nil {
		return false
	}
	defer file.Close()
	// A grid proxy has its key behind a certificate.
	start := make([]byte, 64)
	if _, _ = io.ReadFull(file, start); !bytes.HasPrefix(start, []byte("-----BEGIN ")) {
		return false
	}
	rest, _ := io.ReadAll(io.LimitReader(file, largestKey))
	return bytes.Contains(append(start, rest...), []byte("PRIVATE KEY"))
}
