"""Small URDFs, written the way users' files are."""


def link(name, mass=1, inertia=(1, 1, 1), xyz="0 0 0", rpy="0 0 0", products=(0, 0, 0)):
    (xx, yy, zz), (xy, xz, yz) = inertia, products
    return (
        f'<link name="{name}"><inertial><origin xyz="{xyz}" rpy="{rpy}"/><mass value="{mass}"/>'
        f'<inertia ixx="{xx}" iyy="{yy}" izz="{zz}" ixy="{xy}" ixz="{xz}" iyz="{yz}"/>'
        "</inertial></link>"
    )


def joint(
    name, child, extra="", parent="base", kind="continuous", axis="0 0 1", xyz="0 0 0", rpy="0 0 0"
):
    return (
        f'<joint name="{name}" type="{kind}"><parent link="{parent}"/><child link="{child}"/>'
        f'<origin xyz="{xyz}" rpy="{rpy}"/><axis xyz="{axis}"/>{extra}</joint>'
    )


def write(path, *parts, attributes=""):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f'<robot name="r" {attributes}><link name="base"/>{"".join(parts)}</robot>')
    return str(path)
