"""Ions commonly found at each unit mass. A mass alone does not identify an ion, so these are candidates."""

import re

# m/z to formulas, the likeliest first. A leading ^ marks an isotope's mass number.
_NEGATIVE = """
1 H; 12 C; 13 CH; 14 CH2; 16 O; 17 OH; 19 F; 23 Na; 24 C2; 25 C2H; 26 CN C2H2; 28 Si; 32 S O2; 33 HS; 35 Cl;
36 C3; 37 ^37Cl C3H; 39 NaO; 41 C2HO; 42 CNO; 43 AlO C2H3O; 44 SiO; 45 HCO2; 46 NO2; 47 PO; 48 C4 SO; 49 C4H;
50 C3N; 55 KO NaO2; 56 CaO; 57 C3H5O CaOH; 58 NaCl NCS; 59 AlO2 C2H3O2; 60 SiO2 C5; 61 HSiO2 HCO3; 62 NO3;
63 PO2; 64 SO2; 65 C4HO; 66 C3NO; 71 C3H3O2 KO2; 72 C6 FeO CaO2; 73 C2HO3 C6H; 74 C2H4NO2 C5N; 76 SiO3;
77 HSiO3; 79 PO3 Br; 80 SO3 TiO2; 81 HSO3 ^81Br; 84 C7; 85 C4H5O2; 87 C3H3O3; 88 FeO2 Si2O2; 89 HC2O4;
93 NaCl2 C6H5O; 95 NaCl^37Cl CH3SO3 PO4; 96 SO4 C8 TiO3; 97 HSO4 H2PO4; 99 H^34SO4 NaSiO3; 101 C4H5O3;
103 AlSiO3 C3H3O4; 104 FeO3; 108 C9; 109 KCl2 C6H5O2; 113 C5H5O3; 115 KSiO3 Na(NO2)2; 117 C4H5O4;
119 AlSiO4 NaSO4; 120 C10; 121 C7H5O2; 125 H(NO3)2; 127 I; 131 NaNO2NO3; 132 C11; 134 C5H4N5; 136 Si2O5;
137 C7H5O3; 144 C12; 146 C5H8NO4; 147 Na(NO3)2; 151 Na2Cl3; 156 C13; 159 HP2O6; 161 C6H9O5; 163 AlSi2O5;
168 C14; 171 C8H11O4; 177 HS2O7; 179 AlSi2O6; 180 C15; 181 NaP2O6; 185 C9H13O4; 188 H2(NO3)3; 192 C16;
195 H(HSO4)2
"""
_POSITIVE = """
1 H; 7 Li; 12 C; 15 CH3; 18 NH4; 19 H3O; 23 Na; 24 Mg C2; 27 Al C2H3; 28 Si CO; 29 C2H5 CHO; 30 NO; 31 CH3O P;
36 C3; 37 C3H; 39 K C3H3; 40 Ca; 41 ^41K C3H5; 43 C2H3O C3H7; 44 SiO; 46 Na2; 48 C4 Ti; 50 C4H2; 51 V C4H3;
52 Cr; 54 ^54Fe; 55 Mn C4H7; 56 Fe CaO; 57 CaOH; 58 Ni C3H8N; 59 N(CH3)3 Co; 60 C5; 62 Na2O; 63 Cu Na2OH;
64 Zn TiO; 65 ^65Cu; 66 ^66Zn; 67 VO; 72 C6 FeO; 77 C6H5; 81 Na2Cl; 83 Na2^37Cl; 84 C7; 86 C5H12N; 88 Sr;
91 C7H7; 96 Ca2O C8; 108 Na2NO3 C9; 113 K2Cl; 115 K2^37Cl; 120 C10 Sn; 138 Ba; 154 BaO; 165 Na3SO4;
206 ^206Pb; 207 ^207Pb; 208 Pb; 213 K3SO4
"""
_SUBSCRIPT = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
_SUPERSCRIPT = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")


def _typeset(formula: str) -> str:
    return re.sub(r"\^(\d+)", lambda mass: mass[1].translate(_SUPERSCRIPT), formula).translate(_SUBSCRIPT)


_IONS = {
    sign + mz: " / ".join(_typeset(formula) + charge for formula in formulas)
    for sign, charge, table in (("-", "⁻", _NEGATIVE), ("+", "⁺", _POSITIVE))
    for mz, *formulas in map(str.split, table.split(";"))
}


def candidate_ions(peak: str) -> str:
    """Candidates for a canonical peak name: "-46" gives "NO₂⁻". Empty where polarity or ion is unknown."""
    return _IONS.get(peak, "")
