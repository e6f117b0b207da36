"""Synthetic people as image files."""

from PIL import Image

from selfreid import synthetic


def people(folder, count, cameras=2, images=1, seed=0):
    """Write folder/p<id>/c<camera>_<n>.bmp, and return a manifest beside the folder."""
    lines = ["path,id,camera"]
    drawn = zip(*synthetic.people(count, cameras, images, seed), strict=True)
    for row, (crop, person, camera) in enumerate(drawn):
        file = folder / f"p{person}" / f"c{camera}_{row % images}.bmp"
        file.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(crop).save(file)
        lines.append(f"{file.relative_to(folder.parent)},p{person},c{camera}")
    manifest = folder.with_suffix(".csv")
    manifest.write_text("\n".join(lines))
    return manifest
